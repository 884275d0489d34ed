// The links that are settings in AWS, which the caller reads.
import pMap from 'p-map';
import { homeRules, sourceReaches } from '../../infra/needs.js';
import type { Inspection } from '../../shared/aws/inspection.js';
import { type ClusterConfig, isAudited } from '../../shared/model/cluster.js';
import type { Config, EksCluster } from '../../shared/config/schema.js';
import { ecrTokens } from '../../shared/config/ecr-tokens.js';
import {
  deadLetterQueueNames,
  functionName,
  RENEWAL_RULE,
  secretRuleName,
  WATCHER_RULES,
} from '../../shared/model/installation.js';
import { isAt, type Reach } from '../../shared/model/place.js';
import { KIND_NAMES, SOURCE_KINDS } from '../../shared/sources/kinds.js';
import { hasWatcher } from '../../shared/watcher/watches.js';
import { broken, type Check, checked, type Subject, unchecked, unseen } from './check.js';
import { regionFlag } from './eks-settings.js';

/** AWS's API reference gives a log group two subscription filters, and its user guide five. */
const FEWEST_SLOTS = 2;
const CLUSTER_CONCURRENCY = 4;
const AUDIT_ON = JSON.stringify({ clusterLogging: [{ types: ['audit'], enabled: true }] });

interface Installation {
  readonly name: string;
  readonly isDeployed: boolean;
}

/** A plain deploy does not notice what a cluster lost. One that compares the stack with what exists does. */
export const restoreLinks = ({ name }: EksCluster): string =>
  `\`npx cdk deploy STACK --revert-drift\` for the stack beside the cluster (if that does not mend it, deploy once with \`-c secretcast:detach=${name}\` and once without)`;

/** An access entry that is dead looks as it should, so CloudFormation must be made to remove and create it. */
export const reattach = ({ name }: EksCluster): string =>
  `\`npx cdk deploy STACK -c secretcast:detach=${name}\` for the stack beside the cluster, then again without \`-c\``;

const isFunction = (arn: string, installation: string, ...bundles: string[]): boolean =>
  bundles.some((bundle) => arn.endsWith(`:function:${functionName(installation, bundle)}`));

const isAtHome = ({ home }: Config, reach: Reach): boolean => home === undefined || isAt(home, reach);

/** The function that a rule invokes, and what is lost while it does not. */
function purposeOf(id: string): { readonly bundle: string; readonly loss: string } {
  if (id === RENEWAL_RULE) return { bundle: 'renew', loss: 'ECR tokens are not renewed' };
  if (Object.values<string>(WATCHER_RULES).includes(id))
    return { bundle: 'watcher', loss: 'changes in watched clusters may wait for the sweep' };
  const service = Object.values(SOURCE_KINDS).find(({ aws }) => aws?.patterns[id])?.aws?.title;
  return { bundle: 'secret-events', loss: `changes in ${service} may wait for the sweep` };
}

async function checkRule(aws: Inspection, installation: string, id: string): Promise<Check> {
  const { bundle, loss } = purposeOf(id);
  const name = secretRuleName(installation, id);
  const subject: Subject = { link: 'eventRule', subject: name, view: 'caller' };
  const rule = await aws.rule(name);
  if (rule.kind === 'unknown') return unseen(subject, rule.problem);
  const fault = (
    what: string,
    fix: string = `Restore it with \`npx cdk deploy STACK --revert-drift\`, for the stack that holds ${installation}.`,
  ): Check =>
    broken(subject, {
      code: 'RuleBroken',
      cause: `${what}, so ${loss}.`,
      fix,
    });
  if (rule.kind === 'absent') return fault('The rule does not exist');
  if (!rule.value.isEnabled)
    return fault('The rule is disabled', `Run \`aws events enable-rule --name ${name}\`.`);
  const hasTarget = rule.value.targets.some((arn) => isFunction(arn, installation, bundle));
  return hasTarget ? checked(subject) : fault("The rule does not invoke Secretcast's function");
}

async function checkDeadLetters(aws: Inspection, name: string): Promise<Check> {
  const subject: Subject = { link: 'deadLetters', subject: name, view: 'caller' };
  const queue = await aws.queue(name);
  if (queue.kind === 'unknown') return unseen(subject, queue.problem);
  if (queue.kind === 'absent') return unchecked(subject, 'The queue does not exist, or you may not see it.');
  const { url, messages } = queue.value;
  if (messages === 0) return checked(subject);
  return broken(subject, {
    code: 'DeadLetters',
    cause: `Jobs or events were given up on: ${messages}.`,
    fix: `Find the cause in the functions' logs. Run \`secretcast refresh\`, which makes up for them, then \`aws sqs purge-queue --queue-url ${url}\`.`,
  });
}

async function checkAuditLog(aws: Inspection, subject: Subject, eks: EksCluster): Promise<Check> {
  const cluster = await aws.eks(eks);
  if (cluster.kind === 'unknown') return unseen(subject, cluster.problem);
  if (cluster.kind === 'absent') return unchecked(subject, 'You see no EKS cluster of that name.');
  if (cluster.value.isAudited) return checked(subject);
  return broken(subject, {
    code: 'AuditOff',
    cause: 'Its audit log is off, so changes made in the cluster wait for the sweep.',
    fix: `Run \`aws eks update-cluster-config --name ${eks.name}${regionFlag(eks)} --logging '${AUDIT_ON}'\`, or set \`watch: true\` or \`audit: false\` on the cluster.`,
  });
}

/** Only a deploy subscribes, so until one is known there is nothing to mend but what would make it fail. */
function checkRoomToSubscribe(subject: Subject, others: readonly string[] | undefined): Check {
  if (!others) {
    return broken(subject, {
      code: 'SubscriptionMissing',
      cause: 'Its log group does not exist, so a deploy cannot subscribe to it.',
      fix: 'Turn its audit log on and wait for the group to appear, or set `audit: false` on the cluster.',
    });
  }
  const crowding = ` Its log group may have no free slot: it has ${others.join(' and ')}. If the deploy fails with a limit error, delete one, or set \`audit: false\` on the cluster.`;
  return unchecked(subject, `A deploy creates it.${others.length < FEWEST_SLOTS ? '' : crowding}`);
}

function checkLostSubscription(
  subject: Subject,
  eks: EksCluster,
  others: readonly string[] | undefined,
): Check {
  const fault = (cause: string, fix: string): Check =>
    broken(subject, { code: 'SubscriptionMissing', cause, fix });
  if (!others)
    return fault('Its log group does not exist.', `Turn its audit log on. Run ${restoreLinks(eks)}.`);
  if (others.length < FEWEST_SLOTS) {
    return fault(
      'Its log group has no subscription for Secretcast, as happens when the group is made anew.',
      `Run ${restoreLinks(eks)}.`,
    );
  }
  return fault(
    `Its log group has no subscription for Secretcast, and may have no free slot: it has ${others.join(' and ')}.`,
    `Run ${restoreLinks(eks)}. A limit error then means that the group is full. Delete one and try again, or set \`audit: false\` on the cluster, and leave its changes to the sweep.`,
  );
}

async function checkSubscription(
  aws: Inspection,
  installation: Installation,
  subject: Subject,
  eks: EksCluster,
): Promise<Check> {
  const read = await aws.subscriptions(eks);
  if (read.kind === 'unknown') return unseen(subject, read.problem);
  const filters = read.kind === 'found' ? read.value : undefined;
  if (filters?.some(({ target }) => isFunction(target, installation.name, 'audit-logs', 'forward')))
    return checked(subject);
  const others = filters?.map(({ name }) => name);
  return installation.isDeployed
    ? checkLostSubscription(subject, eks, others)
    : checkRoomToSubscribe(subject, others);
}

async function checkEks(
  aws: Inspection,
  installation: Installation,
  cluster: ClusterConfig,
): Promise<Check[]> {
  const { name, eks, paused } = cluster;
  if (!eks || !isAudited(cluster) || paused) return [];
  const log: Subject = { link: 'auditLog', subject: name, view: 'caller' };
  const subscription: Subject = { ...log, link: 'subscription' };
  if (eks.roleArn) return [log, subscription].map((it) => unchecked(it, 'It is in another account.'));
  return [await checkAuditLog(aws, log, eks), await checkSubscription(aws, installation, subscription, eks)];
}

export async function checkAuditLogs(
  aws: Inspection,
  { name, clusters }: Config,
  { isDeployed }: Pick<Installation, 'isDeployed'>,
): Promise<Check[]> {
  const checks = await pMap(clusters, (it) => checkEks(aws, { name, isDeployed }, it), {
    concurrency: CLUSTER_CONCURRENCY,
  });
  return checks.flat();
}

export async function checkStack(aws: Inspection, config: Config): Promise<Check[]> {
  const checks = await Promise.all([
    ...homeRules(config).map(([id]) => checkRule(aws, config.name, id)),
    ...(ecrTokens(config).length > 0 ? [checkRule(aws, config.name, RENEWAL_RULE)] : []),
    ...Object.values(hasWatcher(config) ? WATCHER_RULES : {}).map((id) => checkRule(aws, config.name, id)),
    ...Object.values(deadLetterQueueNames(config.name)).map((name) => checkDeadLetters(aws, name)),
  ]);
  const afar = config.replications
    .filter((it) =>
      KIND_NAMES.flatMap((name) => sourceReaches({ ...config, replications: [it] }, name)).some(
        (reach) => !isAtHome(config, reach),
      ),
    )
    .map(({ name }) =>
      unchecked(
        { link: 'eventRule', subject: name, view: 'caller' },
        "Its source's rules are in another account or region.",
      ),
    );
  return [...checks, ...afar];
}
