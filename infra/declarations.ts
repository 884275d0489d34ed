import { CustomResource, Duration, Lazy, Stack } from 'aws-cdk-lib';
import type { IResolvable } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { type Config, configSchema, replicationSchema } from '../shared/config/schema.js';
import { WATCHER_SOURCE } from '../shared/model/watch.js';
import { MESSAGE_FORMAT } from '../shared/state/messages.js';
import { hasWatcher } from '../shared/watcher/watches.js';
import { Handler, TABLE_READS, TABLE_WRITES, type HandlerProps } from './handler.js';
import { refusal } from './refusal.js';
import { deployedLength } from './tokens.js';

/** An update sends the old config and the new in one invocation, which Lambda limits to 1 MB. */
const MAX_CONFIG_BYTES = 490_000;
const RESYNC_CONTEXT_KEY = 'secretcast:resync';

/** Escapes what is not ASCII. With two backslashes, the escapes survive one parse of the text. */
const escapeUnicode = (json: string): string =>
  json.replace(/[\u0080-\uffff]/g, (unit) => `\\\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

const FIELDS = [...Object.keys({ ...configSchema.shape, ...replicationSchema.shape }), 'template'];
/** Before each item of a list of mappings and each main field, and after each line of a template. */
const LINE_START = new RegExp(
  String.raw`(?=,\{"|,"(?!name")(?:${FIELDS.join('|')})":)|(?<="(?:clusters|replications|tenants)":\[)(?=\{)|(?<=[^n]\\n)`,
);

/** Each line adds a dozen bytes to the template, which CloudFormation limits to 1 MB. */
const MAX_LINES = 20_000;

type Joined = { readonly 'Fn::Join': readonly ['', readonly unknown[]] };

/**
 * `cdk diff` compares a list line by line, and shows a string whole. CloudFormation joins the lines, so the
 * handler of any version gets one JSON text, in which numbers and booleans keep their types.
 */
function inLines(json: string | Joined): string | Joined {
  const parts = typeof json === 'string' ? [json] : json['Fn::Join'][1];
  const lines = parts.flatMap((part) => (typeof part === 'string' ? part.split(LINE_START) : [part]));
  return lines.length > MAX_LINES ? json : { 'Fn::Join': ['', lines] };
}

/** CloudFormation can turn a character outside ASCII into `?`, which would then reach the copies. */
const asciiJson = (scope: Construct, config: Config): IResolvable => {
  const json = Stack.of(scope).toJsonString(config);
  return Lazy.uncachedAny({
    produce: (context): unknown => inLines(JSON.parse(escapeUnicode(JSON.stringify(context.resolve(json))))),
  });
};

function assertFits(scope: Construct, config: Config): void {
  const bytes = deployedLength(scope, escapeUnicode(JSON.stringify(JSON.stringify(config))));
  if (bytes <= MAX_CONFIG_BYTES) return;
  throw refusal(
    'replications',
    `The config takes ${bytes} bytes as JSON; Lambda's 1 MB payload limit leaves room for ${MAX_CONFIG_BYTES}.`,
    'Replace similar replications with one that has a `pattern`, or split them over two installations.',
  );
}

/** Of the stack that deploys a config file. */
export const stackName = (installation: string): string => `secretcast-${installation}`;

/**
 * The function's name holds the installation's, and CloudFormation cannot update a `ServiceToken`. So a renamed
 * installation needs a new resource, unless the rename gives it a whole new stack.
 */
const resourceId = (scope: Construct, installation: string): string =>
  Stack.of(scope).stackName === stackName(installation) ? 'Declarations' : `Declarations-${installation}`;

/** Stores the config and starts a sync, once everything else in `scope` exists. */
export function createDeclarations(scope: Construct, props: HandlerProps, config: Config): void {
  assertFits(scope, config);
  const deploy = new Handler(scope, 'Deploy', { ...props, timeout: Duration.minutes(2) });
  deploy.allow([...TABLE_READS, ...TABLE_WRITES], [props.storage.table.tableArn]);
  if (hasWatcher(config)) deploy.allowEvents(WATCHER_SOURCE);
  const everythingElse = scope.node.children;
  const resync: unknown = scope.node.tryGetContext(RESYNC_CONTEXT_KEY);
  const declarations = new CustomResource(scope, resourceId(scope, config.name), {
    resourceType: 'Custom::SecretcastDeclarations',
    serviceToken: deploy.function.functionArn,
    // Time for Lambda's two retries; without it, a handler that cannot answer holds the stack for an hour.
    serviceTimeout: Duration.minutes(10),
    // Any change of a property makes CloudFormation call the handler again, as an upgrade of the format must.
    properties: { Config: asciiJson(scope, config), Resync: resync, Format: MESSAGE_FORMAT },
  });
  declarations.node.addDependency(...everythingElse);
}
