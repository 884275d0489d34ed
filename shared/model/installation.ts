/** Names follow from the installation's name, so the command line finds a deployment by that alone. */
export const tableName = (installation: string): string => `secretcast-${installation}`;

export const jobQueueName = (installation: string): string => `secretcast-${installation}-jobs.fifo`;

export const deadLetterQueueNames = (installation: string): { jobs: string; others: string } => ({
  jobs: `secretcast-${installation}-jobs-dead.fifo`,
  others: `secretcast-${installation}-dead-letters`,
});

export const functionName = (installation: string, bundle: string): string =>
  `secretcast-${installation}-${bundle}`;

export const secretRuleName = (installation: string, id: string): string =>
  `secretcast-${installation}-${id.toLowerCase()}`;

/** The id of the rule that schedules the renewal of ECR tokens. */
export const RENEWAL_RULE = 'Renewal';

/** The ids, for `secretRuleName`, of the rules that start the watcher. */
export const WATCHER_RULES = { start: 'watcher-start', schedule: 'watcher-schedule' } as const;

/** Takes the hints of spokes. */
export const spokeBusName = (installation: string): string => `secretcast-${installation}-spokes`;

const ROLE_INFIX = { spoke: '-', worker: '.hub.', forwarder: '.fwd.', renewer: '.ecr.' } as const;

/**
 * Each side names the other's roles before they exist. IAM's names span regions, and hold 64 characters.
 * No installation's name has a dot, so no two roles can meet.
 */
export const roleName = (kind: keyof typeof ROLE_INFIX, installation: string, region: string): string =>
  `secretcast-${installation}${ROLE_INFIX[kind]}${region}`;

/** Secrets Manager names under this prefix are Secretcast's own, and never members of a set. */
export const OWN_SECRET_PREFIX = 'secretcast/';

export const webhookTokenSecretName = (installation: string, cluster: string): string =>
  `${OWN_SECRET_PREFIX}${installation}/webhook/${cluster}`;

/** The user, and the group, that an EKS access entry gives the worker. */
export const eksIdentity = (installation: string): string => `secretcast:${installation}`;

export const SERVICE_ACCOUNT_NAMESPACE = 'secretcast';

/** No such Secret exists. The worker asks for it only so that the audit feed has something to report. */
export const AUDIT_PROBE = { namespace: SERVICE_ACCOUNT_NAMESPACE, name: 'secretcast-audit-probe' } as const;

/** No object has this name. With named access, a replacement is first created under it, as a dry run. */
export const TRIAL_NAME = 'secretcast-trial';

/** The service account behind a stored kubeconfig. */
export const serviceAccountName = (installation: string): string => `secretcast-${installation}`;

/** Audit events from these users are our own writes. */
export const ownUsernames = (installation: string): string[] => [
  eksIdentity(installation),
  `system:serviceaccount:${SERVICE_ACCOUNT_NAMESPACE}:${serviceAccountName(installation)}`,
];

/** The environment variables that the construct gives the functions. */
export const ENV = {
  installation: 'SECRETCAST_INSTALLATION',
  table: 'SECRETCAST_TABLE',
  jobQueueUrl: 'SECRETCAST_JOB_QUEUE_URL',
  delayQueueUrl: 'SECRETCAST_DELAY_QUEUE_URL',
  spokeBusArn: 'SECRETCAST_SPOKE_BUS_ARN',
} as const;

/** Table keys that hold the declarations. They are all that an ingest function may read. */
export const HEAD_KEY = 'head';
export const SNAPSHOT_KEY_PREFIX = 'snapshot/';
