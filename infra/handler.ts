import { fileURLToPath } from 'node:url';
import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Architecture, Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import type { FunctionOptions } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { ENV, functionName, HEAD_KEY, SNAPSHOT_KEY_PREFIX } from '../shared/model/installation.js';
import type { Storage } from './storage.js';

export const TABLE_READS = ['dynamodb:BatchGetItem'];
export const TABLE_WRITES = ['dynamodb:PutItem', 'dynamodb:DeleteItem'];

// Tests run this file from infra/, and everyone else from dist/infra/.
const BUNDLES = new URL(
  import.meta.url.endsWith('.ts') ? '../dist/bundles/' : '../bundles/',
  import.meta.url,
);

const BUNDLE_OF = {
  SecretEvents: 'secret-events',
  AuditLogs: 'audit-logs',
  AuditWebhook: 'audit-webhook',
  SpokeEvents: 'spoke-events',
  Forward: 'forward',
  Sweep: 'sweep',
  Renew: 'renew',
  Deploy: 'deploy',
  Worker: 'worker',
  Watcher: 'watcher',
} as const;

export interface HandlerProps extends FunctionOptions {
  readonly installation: string;
  readonly storage: Storage;
  readonly roleName?: string;
  /** @default - a role of its own */
  readonly role?: Role;
}

/** A spoke has no storage. */
type OwnProps = Omit<HandlerProps, 'storage'> & { readonly storage?: Storage };

/** A function with its own log group and role. Given storage, it may read the declarations and enqueue jobs. */
export class Handler extends Construct {
  readonly role: Role;
  readonly function: LambdaFunction;

  constructor(scope: Construct, id: keyof typeof BUNDLE_OF, props: OwnProps) {
    super(scope, id);
    const { installation, storage, role, roleName, environment, ...options } = props;
    const name = functionName(installation, BUNDLE_OF[id]);
    const logGroup = new LogGroup(this, 'Logs', {
      logGroupName: `/aws/lambda/${name}`,
      retention: RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    this.role =
      role ?? new Role(this, 'Role', { roleName, assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    this.function = new LambdaFunction(this, 'Function', {
      functionName: name,
      code: Code.fromAsset(fileURLToPath(new URL(BUNDLE_OF[id], BUNDLES))),
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      memorySize: 512,
      timeout: Duration.seconds(25),
      role: this.role,
      logGroup,
      environment: {
        [ENV.installation]: installation,
        ...(storage && {
          [ENV.table]: storage.table.tableName,
          [ENV.jobQueueUrl]: storage.jobs.queueUrl,
          [ENV.delayQueueUrl]: storage.delayedJobs.queueUrl,
        }),
        ...environment,
      },
      ...options,
    });
    logGroup.grantWrite(this.role);
    if (!storage) return;
    this.allow(['sqs:SendMessage'], [storage.jobs.queueArn]);
    this.allow(TABLE_READS, [storage.table.tableArn], {
      'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [HEAD_KEY, `${SNAPSHOT_KEY_PREFIX}*`] },
    });
  }

  allow(actions: string[], resources: string[], conditions?: Record<string, unknown>): void {
    this.role.addToPrincipalPolicy(new PolicyStatement({ actions, resources, conditions }));
  }

  /** Lets it put events of one source on a bus: the default bus, unless another is given. */
  allowEvents(source: string, busArn?: string): void {
    const defaultBus = { service: 'events', resource: 'event-bus', resourceName: 'default' };
    this.allow(['events:PutEvents'], [busArn ?? Stack.of(this).formatArn(defaultBus)], {
      'ForAllValues:StringEquals': { 'events:source': source },
    });
  }
}
