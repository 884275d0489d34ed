// One change to one namespace, warm, from the event's arrival at a function to the copy.
import { PutSecretValueCommand } from '@aws-sdk/client-secrets-manager';
import { busEvent } from '../../../sandbox/aws/bus-events.js';
import { secretPath } from '../../../sandbox/demo/objects.js';
import { DETAIL_TYPE, SECRETS_MANAGER_SOURCE } from '../../../shared/sources/secrets-manager/patterns.js';
import { startCeiling } from '../ceiling.js';
import { figure, median, spread } from '../figures.js';
import { teams, type Fleet, type Sample } from '../fleet.js';
import { alternate, type Scenario } from '../scenario.js';
import { KINDS, newValue, replicate, rotate, slugOf, type Subject } from '../subject.js';
import { AWS_CALLS_ON_THE_WAY, coveredMs, motoWaitMs, motoWaits, receivedAtOf } from '../traffic.js';
import { SOURCES } from '../watch.js';

const SAMPLES_PER_REPEAT = 2;
const WARM_UPS = 4;
const AWS_CALLS = Object.values(AWS_CALLS_ON_THE_WAY);

interface Latency {
  readonly ms: number;
  readonly lessMotoMs: number;
  /** Neither in a function nor on moto: the sandbox's poller and invoker. */
  readonly betweenMs: number;
  readonly awsCalls: number;
}

/** The sandbox would send CloudTrail's event too, and two chains of jobs would blur the time spent on moto. */
function rotateByLabelEvent(fleet: Fleet, { name, cluster }: Subject): Promise<Sample> {
  const value = newValue();
  return fleet.unnoticed(() =>
    fleet.time({ cluster: fleet.cluster(cluster), copies: 1, value }, async () => {
      const { ARN = '', VersionId } = await fleet.secretsManager.send(
        new PutSecretValueCommand({ SecretId: name, SecretString: value }),
      );
      const [, , , region = '', account = ''] = ARN.split(':');
      const event = busEvent(
        { account, region },
        {
          source: SECRETS_MANAGER_SOURCE,
          'detail-type': DETAIL_TYPE.label,
          resources: [ARN],
          detail: { name, labelUpdated: 'AWSCURRENT', versionId: VersionId },
        },
      );
      await fleet.sandbox.invoke('secret-events', event);
    }),
  );
}

function sinceEvent({ changedAt, ms, traffic }: Sample): Latency {
  const receivedAt = traffic.invocations.length > 0 ? receivedAtOf(traffic) : changedAt;
  const writtenAt = changedAt + ms;
  return {
    ms: writtenAt - receivedAt,
    lessMotoMs: writtenAt - receivedAt - motoWaitMs(traffic, receivedAt, writtenAt),
    betweenMs:
      writtenAt -
      receivedAt -
      coveredMs([...traffic.invocations, ...motoWaits(traffic)], receivedAt, writtenAt),
    awsCalls: traffic.aws.filter(({ startedAt }) => startedAt < writtenAt).length,
  };
}

export const oneCopy: Scenario = async ({ sharedFleet, report, repeats }) => {
  const fleet = await sharedFleet();
  const namespaces = teams(1);
  const subjects = [
    ...KINDS.map((kind) => ({ kind, cluster: 'small' })),
    { kind: 'Kubernetes' as const, cluster: 'big' },
  ].map(({ kind, cluster }): Subject => ({
    name: `one-${cluster}-${slugOf(kind)}`,
    kind,
    cluster,
    namespaces,
  }));
  await replicate(fleet, subjects);
  const ceiling = await startCeiling(fleet, 'small');
  const bare = {
    reads: [secretPath(SOURCES, 'one-small-kubernetes')],
    copies: await ceiling.seed('one-ceiling', namespaces),
    concurrency: 1,
  };
  const samples = await alternate({ repeats: repeats * SAMPLES_PER_REPEAT, warmUps: WARM_UPS }, [
    () => ceiling.time(bare),
    ...AWS_CALLS.map(
      (calls) => () => ceiling.time({ ...bare, aws: { settings: fleet.sandbox.aws(), calls } }),
    ),
    ...subjects.map(
      (subject) => () => (subject.kind === 'Kubernetes' ? rotate : rotateByLabelEvent)(fleet, subject),
    ),
  ]);
  await ceiling.stop();

  const [bareRuns = [], ...others] = samples.map((runs) => runs.map(sinceEvent));
  const [floors, ours] = [others.slice(0, AWS_CALLS.length), others.slice(AWS_CALLS.length)];
  const bareMs = bareRuns.map(({ ms }) => ms);
  const names = subjects.map(
    ({ kind, cluster }) =>
      `${kind} source, cluster of ${figure(fleet.namespaces(cluster).length)} namespaces`,
  );
  report.table(
    ['Event to copy', 'ms', 'Less moto, ms', 'Of that, between functions', 'AWS calls on the way'],
    [
      ['Bare read and write', spread(bareMs), '', '', ''],
      ...floors.map((runs) => [
        'The same, after AWS calls',
        spread(runs.map(({ ms }) => ms)),
        spread(runs.map(({ lessMotoMs }) => lessMotoMs)),
        '',
        spread(runs.map(({ awsCalls }) => awsCalls)),
      ]),
      ...ours.map((runs, index) => [
        names[index]!,
        spread(runs.map(({ ms }) => ms)),
        spread(runs.map(({ lessMotoMs }) => lessMotoMs)),
        spread(runs.map(({ betweenMs }) => betweenMs)),
        spread(runs.map(({ awsCalls }) => awsCalls)),
      ]),
    ],
  );
  for (const [index, runs] of ours.entries()) {
    const ratio = median(runs.map(({ lessMotoMs }) => lessMotoMs)) / median(bareMs);
    report.atMost(`${names[index]}, less moto, times a bare read and write`, ratio, 5);
  }
};
