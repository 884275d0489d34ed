import { isDeepStrictEqual } from 'node:util';
import { AspectPriority, Aspects, CfnOutput, Stack } from 'aws-cdk-lib';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import { Rule } from 'aws-cdk-lib/aws-events';
import { Grant } from 'aws-cdk-lib/aws-iam';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import type { Config } from '../shared/config/schema.js';
import { clusterManifests } from '../shared/manifests/cluster.js';
import { EVENT_SOURCE, type SecretcastEvent } from '../shared/model/events.js';
import { jobQueueName, tableName } from '../shared/model/installation.js';
import { objectsIn } from '../shared/sources/kinds.js';
import { createAlarms } from './alarms.js';
import { createDashboard } from './dashboard.js';
import { createDeclarations } from './declarations.js';
import { createEcrTokens } from './ecr.js';
import { connectEksClusters } from './eks.js';
import { TABLE_READS } from './handler.js';
import { workerNeeds } from './needs.js';
import { joinNetwork, placeInNetwork, placeInVpc, type Placement } from './network.js';
import { grantSourcesAndClusters } from './policies.js';
import {
  plainCluster,
  plainMonitoring,
  plainReplication,
  secretsIn,
  type ClusterOptions,
  type ReplicationEventOptions,
  type ReplicationOptions,
  type SecretcastProps,
} from './props.js';
import { refusal } from './refusal.js';
import { factsOf, referenceTo, type SecretFacts } from './secret-constructs.js';
import { createSpokeBus } from './spoke-bus.js';
import { createStorage } from './storage.js';
import { assertLiteral, validateProps } from './tokens.js';
import { createSecretEvents, createSweep } from './triggers.js';
import { createWatcher } from './watcher.js';
import { createWebhook } from './webhook.js';
import { createWorker } from './worker.js';

/** One installation of Secretcast: it keeps copies of secrets current in a fleet of clusters. */
export class Secretcast extends Construct implements IConnectable {
  readonly #settings: Omit<Config, 'clusters' | 'replications'>;
  readonly #clusters: object[] = [];
  readonly #replications: object[] = [];
  readonly #knownSecrets = new Map<string, SecretFacts>();
  readonly #manifestsGiven: [cluster: string, manifests: object[]][] = [];
  #placement: Placement | undefined;
  #isBuilt = false;

  constructor(scope: Construct, id: string, props: SecretcastProps) {
    super(scope, id);
    const { vpc, monitoring, clusters = [], replications = [], ...settings } = props;
    if (vpc && settings.network) throw refusal('vpc', '`network` is set too.', 'Keep one of the two.');
    this.#settings = { ...settings, ...(monitoring && { monitoring: plainMonitoring(monitoring) }) };
    this.#placement = vpc && placeInVpc(this, vpc);
    for (const { name, ...options } of clusters) this.addCluster(name, options);
    for (const { name, ...options } of replications) this.replicate(name, options);
    // Which resources exist depends on the whole config, so they are made at synth, once it is valid.
    Aspects.of(this).add({ visit: () => this.#build() }, { priority: AspectPriority.MUTATING });
  }

  /** The worker's security groups, for `cluster.connections.allowFrom(cast, Port.HTTPS)`. */
  get connections(): Connections {
    const placement = this.#place();
    if (placement) return placement.connections;
    throw refusal('connections', 'The worker is not in a VPC.', 'Set `vpc` or `network`.');
  }

  /** Adds a cluster to the fleet. It also needs `manifests(name)` applied. */
  addCluster(name: string, options: ClusterOptions): void {
    this.#assertOpen(`cluster ${name}`);
    this.#clusters.push(plainCluster(this, name, options));
  }

  /** Declares a replication, and lets the worker read its sources. */
  replicate(name: string, options: ReplicationOptions): void {
    this.#assertOpen(`replication ${name}`);
    this.#replications.push(plainReplication(this, name, options));
    for (const secret of secretsIn(options)) this.#knownSecrets.set(referenceTo(secret), factsOf(secret));
  }

  /** The RBAC and admission policies that a cluster needs. Call it after the last `replicate`. */
  manifests(cluster: string): object[] {
    const config = this.#config();
    // The admission policy lists the names that may be adopted.
    for (const { name, to, from } of config.replications.filter(({ adopt }) => adopt)) {
      const sourceNames = [from].flat().map((source) => objectsIn(source)?.name);
      assertLiteral(`the names that ${name} adopts`, [to, sourceNames]);
    }
    const manifests = clusterManifests(config, cluster);
    this.#manifestsGiven.push([cluster, manifests]);
    // A copy, since `addManifest` labels what it is given.
    return structuredClone(manifests);
  }

  /** Lets a pipeline run `secretcast status` and `secretcast wait`. It can read no secret. */
  grantStatus(grantee: IGrantable): Grant {
    const stack = Stack.of(this);
    const { name } = this.#settings;
    // ARNs made from names need no export, so the grantee may be in any stack.
    const table = stack.formatArn({ service: 'dynamodb', resource: 'table', resourceName: tableName(name) });
    const queue = stack.formatArn({ service: 'sqs', resource: jobQueueName(name) });
    return Grant.addToPrincipal({ grantee, actions: TABLE_READS, resourceArns: [table] }).combine(
      Grant.addToPrincipal({
        grantee,
        actions: ['sqs:GetQueueUrl', 'sqs:SendMessage'],
        resourceArns: [queue],
      }),
    );
  }

  /** A rule for `Replication Completed`: every copy holds a revision. */
  onCompleted(id: string, options: ReplicationEventOptions = {}): Rule {
    return this.#onEvent(id, ['Replication Completed'], options);
  }

  /** A rule for `Restarts Completed`: the workloads that use a revision have rolled and are available. */
  onRestarted(id: string, options: ReplicationEventOptions = {}): Rule {
    return this.#onEvent(id, ['Restarts Completed'], options);
  }

  /** A rule for `Replication Failed` and `Replication Halted`: a revision is not reaching every target. */
  onFailed(id: string, options: ReplicationEventOptions = {}): Rule {
    return this.#onEvent(id, ['Replication Failed', 'Replication Halted'], options);
  }

  #onEvent(id: string, detailType: SecretcastEvent['type'][], options: ReplicationEventOptions): Rule {
    const { target, replications, ...ruleProps } = options;
    const rule = new Rule(this, id, ruleProps);
    rule.addEventPattern({
      source: [EVENT_SOURCE],
      detailType,
      detail: { installation: [this.#settings.name], ...(replications && { replication: replications }) },
    });
    rule.addTarget(target);
    return rule;
  }

  #assertOpen(subject: string): void {
    if (this.#isBuilt) throw refusal(subject, 'It was added after synth began.', 'Add it before synth.');
  }

  #place(): Placement | undefined {
    const { network } = this.#settings;
    return (this.#placement ??= network && placeInNetwork(this, network));
  }

  #config(): Config {
    const config = { ...this.#settings, clusters: this.#clusters, replications: this.#replications };
    return validateProps(config, Stack.of(this));
  }

  #assertManifestsCurrent(config: Config): void {
    for (const [cluster, manifests] of this.#manifestsGiven) {
      if (isDeepStrictEqual(manifests, clusterManifests(config, cluster))) continue;
      throw refusal(
        `cluster ${cluster}`,
        'Its manifests were taken before a replication with `adopt` or `restart` was added.',
        'Call `manifests` after the last `replicate`.',
      );
    }
  }

  #build(): void {
    if (this.#isBuilt) return;
    const config = this.#config();
    this.#assertManifestsCurrent(config);
    this.#isBuilt = true;

    const props = { installation: config.name, storage: createStorage(this, config.name) };
    const worker = createWorker(this, props);
    const watcher = createWatcher(this, props, config, worker.role);
    const placement = this.#place();
    if (placement) joinNetwork(worker, placement);
    if (placement && watcher) joinNetwork(watcher, placement);
    grantSourcesAndClusters(worker.role, workerNeeds(config), this.#knownSecrets);
    connectEksClusters(this, props, config, worker.role);
    createWebhook(this, props, config);
    createSecretEvents(this, props, config);
    createSpokeBus(this, props, config);
    createSweep(this, props, config);
    const alarms = createAlarms(this, config);
    createDashboard(this, config, alarms);
    createEcrTokens(this, props, config, alarms);
    createDeclarations(this, props, config);

    new CfnOutput(this, 'StatusCommand', {
      value: `AWS_REGION=${Stack.of(this).region} npx secretcast status --installation ${config.name}`,
      description: 'Shows which revision is where, and what is wrong',
    });
    new CfnOutput(this, 'WorkerRole', {
      value: worker.role.roleArn,
      description: 'For access entries, key policies and trust policies outside this stack',
    });
  }
}
