// One change to 1,000 namespaces, beside the ceiling and the peers.
import { writeFileSync } from 'node:fs';
import { secretsNamed } from '../../../sandbox/demo/objects.js';
import { ROTATION_CONCURRENCY } from '../../../shared/engine/parallel.js';
import { eksIdentity } from '../../../shared/model/installation.js';
import { startCeiling, type Ceiling } from '../ceiling.js';
import { barChart } from '../chart.js';
import { figure, median, spread, tally } from '../figures.js';
import { INSTALLATION, type Fleet, type Sample } from '../fleet.js';
import { configSyncer } from '../peers/config-syncer.js';
import { externalSecrets } from '../peers/external-secrets.js';
import type { Arena, Contender, Peer } from '../peers/peer.js';
import { replicator } from '../peers/replicator.js';
import type { Report } from '../report.js';
import { alternate, type Scenario } from '../scenario.js';
import { fanOutOf, KINDS, replicate, rotate, type Kind } from '../subject.js';
import { AWS_CALLS_ON_THE_WAY, peakWorkerMb, receivedAtOf, requestsOf, valueReadsOf } from '../traffic.js';

const CLUSTER = 'big';
const CONCURRENCIES = [16, 32, 64, 128];
/** A contender that takes longer is run once: it is far behind, and bound by its own rate limit. */
const REPEAT_BELOW_MS = 20_000;
const WARM_UPS = 2;

interface Entry extends Contender {
  readonly role: 'ceiling' | 'marked' | 'guarded' | 'floor' | 'ours' | 'peer';
  readonly kind?: Kind;
}

interface Result extends Entry {
  readonly samples: readonly Sample[];
}

const msOf = ({ samples }: Result): number => median(samples.map(({ ms }) => ms));

async function startPeers(arena: Arena): Promise<Peer[]> {
  const peers = [];
  for (const start of [configSyncer, replicator, externalSecrets]) {
    peers.push(await arena.fleet.unnoticed(() => start(arena)));
  }
  return peers.filter((peer) => peer !== undefined);
}

async function bareEntries(fleet: Fleet, ceiling: Ceiling): Promise<Entry[]> {
  const copies = await ceiling.seed('ceiling', fleet.namespaces(CLUSTER));
  const subject = fanOutOf('Secrets Manager', CLUSTER);
  const ours = await secretsNamed(fleet.cluster(CLUSTER), subject.name);
  const marked = {
    copies: ours.map(({ metadata: { namespace, name, labels, annotations } }) => ({
      namespace,
      name,
      labels,
      annotations,
    })),
    // These are our own copies. A second field manager would make them dearer to write.
    headers: { 'user-agent': 'secretcast' },
    concurrency: ROTATION_CONCURRENCY,
  };
  // Has to pass what guards our writes: RBAC, fair queuing and the admission policy.
  const user = eksIdentity(INSTALLATION);
  const guarded = {
    ...marked,
    headers: { ...marked.headers, 'impersonate-user': user, 'impersonate-group': user },
  };
  // What our calls cost with none of our code, and no queue between them.
  const floor = {
    ...guarded,
    aws: { settings: fleet.sandbox.aws(), calls: AWS_CALLS_ON_THE_WAY[subject.kind] },
    reads: ['/api/v1/namespaces', `/api/v1/secrets?fieldSelector=metadata.name=${subject.name}`],
  };
  return [
    ...CONCURRENCIES.map((concurrency): Entry => ({
      name: `Bare client, ${concurrency} at once`,
      role: 'ceiling',
      time: () => ceiling.time({ copies, concurrency }),
    })),
    { name: "Bare client, with Secretcast's marks", role: 'marked', time: () => ceiling.time(marked) },
    {
      name: "Bare client, with Secretcast's marks and user",
      role: 'guarded',
      time: () => ceiling.time(guarded),
    },
    { name: 'The same, after as many AWS calls and lists', role: 'floor', time: () => ceiling.time(floor) },
  ];
}

async function race(entries: readonly Entry[], repeats: number): Promise<Result[]> {
  // Our functions and the bare client need a warm-up. The peers had their first sync, and are compiled.
  const warming = entries.filter(({ role }) => role !== 'peer').map(({ time }) => time);
  await alternate({ repeats: 0, warmUps: WARM_UPS }, warming);
  const slow = new Set<Entry>();
  const trials = entries.map((entry) => async (): Promise<Sample[]> => {
    if (slow.has(entry)) return [];
    const sample = await entry.time();
    if (entry.role === 'peer' && sample.ms > REPEAT_BELOW_MS) slow.add(entry);
    return [sample];
  });
  const samples = await alternate({ repeats, warmUps: 0 }, trials);
  return entries.map((entry, index) => ({ ...entry, samples: samples[index]!.flat() }));
}

function rowOf(result: Result, copies: number, ceilingMs: number): string[] {
  const last = result.samples.at(-1)!;
  const cutShort = last.copies < copies ? `, stopped at ${figure(last.copies)} copies` : '';
  return [
    result.name,
    String(result.samples.length),
    spread(result.samples.map(({ ms }) => ms)) + cutShort,
    (cutShort && 'over ') + figure(msOf(result) / ceilingMs),
    tally(requestsOf(last.traffic)),
    figure(last.peerReads ?? valueReadsOf(last.traffic)),
  ];
}

/** Where our time goes, beside that of the bare clients. */
function partsOf({ name, role, samples }: Result): string[] {
  const eventMs = ({ changedAt, traffic }: Sample): number =>
    role === 'ours' ? receivedAtOf(traffic) - changedAt : 0;
  return [
    name,
    spread(samples.map(eventMs)),
    spread(samples.map((sample) => sample.firstCopyMs - eventMs(sample))),
    spread(samples.map(({ ms, firstCopyMs }) => ms - firstCopyMs)),
  ];
}

function judge(report: Report, results: readonly Result[], ceilingMs: number): void {
  const guardedMs = msOf(results.find(({ role }) => role === 'guarded')!);
  const floorMs = msOf(results.find(({ role }) => role === 'floor')!);
  report.note(`Guarded writes alone take ${figure(guardedMs / ceilingMs)} times the ceiling.`);
  report.note(
    `After our AWS calls and lists, they take ${figure(floorMs / guardedMs)} times as long as alone.`,
  );
  for (const ours of results.filter(({ role }) => role === 'ours')) {
    const lessMoto = ours.samples.map(({ ms, motoMs }) => ms - motoMs);
    report.atMost(`${ours.name}, times a bare client's guarded writes`, msOf(ours) / guardedMs, 1.15);
    report.atMost(`${ours.name}, times the ceiling`, msOf(ours) / ceilingMs, 1.5);
    report.atMost(
      `${ours.name}, less moto, ${spread(lessMoto)} ms, times the ceiling`,
      median(lessMoto) / ceilingMs,
      1.25,
    );
    report.atMost(
      `${ours.name}, worker's peak MB`,
      Math.max(...ours.samples.map(({ traffic }) => peakWorkerMb(traffic))),
      512,
    );
    for (const peer of results.filter(({ role, kind }) => role === 'peer' && kind === ours.kind)) {
      report.target(
        `Faster than ${peer.name}: ${figure(msOf(peer) / msOf(ours))} times`,
        msOf(ours) < msOf(peer),
      );
    }
  }
}

export const fanOut: Scenario = async ({ sharedFleet, report, repeats, chart }) => {
  const fleet = await sharedFleet();
  const peers = await startPeers({ fleet, cluster: CLUSTER, report });
  const subjects = KINDS.map((kind) => fanOutOf(kind, CLUSTER));
  await replicate(fleet, subjects);
  const ceiling = await startCeiling(fleet, CLUSTER);
  const results = await race(
    [
      ...(await bareEntries(fleet, ceiling)),
      ...subjects.map((subject): Entry => ({
        name: `Secretcast, ${subject.kind} source`,
        role: 'ours',
        kind: subject.kind,
        time: () => rotate(fleet, subject),
      })),
      ...peers.flatMap(({ kind, contenders }) =>
        contenders.map(({ name, time }): Entry => ({
          name,
          kind,
          role: 'peer',
          time: () => fleet.unnoticed(time),
        })),
      ),
    ],
    repeats,
  );
  for (const part of [ceiling, ...peers]) await part.stop?.();
  // A bare client may have been the last to write our copies, which later scenarios expect to be right.
  for (const subject of subjects) await rotate(fleet, subject);

  const copies = fleet.namespaces(CLUSTER).length;
  const ceilingMs = Math.min(...results.filter(({ role }) => role === 'ceiling').map(msOf));
  report.table(
    [
      `To ${figure(copies)} namespaces`,
      'Runs',
      'ms',
      'Times the ceiling',
      'Kubernetes requests',
      'Secrets Manager value reads',
    ],
    results.map((result) => rowOf(result, copies, ceilingMs)),
  );
  report.table(
    ['ms', 'Until the event arrives', 'Then until the first copy', 'Then until the last'],
    results.filter(({ role }) => role !== 'peer').map(partsOf),
  );
  judge(report, results, ceilingMs);
  // One run that is bound by a rate limit would dwarf the rest.
  const bars = results
    .filter(
      (it) =>
        it.role !== 'marked' && it.role !== 'floor' && (it.role !== 'ceiling' || msOf(it) === ceilingMs),
    )
    .filter((it) => msOf(it) <= REPEAT_BELOW_MS)
    .map(({ name, role, samples }) => ({
      name,
      isOurs: role === 'ours',
      timesMs: samples.map(({ ms }) => ms),
    }));
  if (chart)
    writeFileSync(chart, barChart(`One change to ${figure(copies)} namespaces, until the last copy`, bars));
};
