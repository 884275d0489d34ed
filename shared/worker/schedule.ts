import { isTenantName } from '../config/tenant-names.js';
import { activeIn, type Deployment } from '../generators/deployment.js';
import { grantsIn } from '../generators/tenants/grants.js';
import { registryOf } from '../generators/tenants/store.js';
import { chunksOf, groupsOf } from '../model/groups.js';
import type { Job } from '../model/job.js';
import type { Unit } from '../model/unit.js';

const UNITS_PER_POLL = 50;

/** Each source cluster has its own lane, since it may hang. Tenants' sources are polled apart too. */
const pollLaneOf = ({ replication, spec }: Unit): string =>
  [
    isTenantName(replication) ? 'tenants' : '',
    spec.sources.find(({ location }) => location)?.location?.split('/')[0],
  ].join(':');

export const pollJobs = (all: readonly Unit[]): Job[] =>
  groupsOf(all, pollLaneOf).flatMap((group) =>
    chunksOf(group, UNITS_PER_POLL).map((units): Job => ({
      kind: 'poll',
      lane: pollLaneOf(group[0]),
      units: units.map(({ id }) => id),
    })),
  );

/** The jobs that observe every source. They also take up the deliveries that are unfinished. */
export function sourceJobs(deployment: Deployment): Job[] {
  const active = activeIn(deployment);
  const polls = pollJobs(active.flatMap(({ set, units }) => (set ? [] : units)));
  const sets = active.filter(({ set }) => set);
  return [
    ...polls,
    ...sets.map(({ replication }): Job => ({
      kind: 'expand',
      replication: replication.name,
      cause: 'sweep',
    })),
  ];
}

export function clusterJobs(deployment: Deployment): Job[] {
  const clusters = deployment.clusters.filter(({ paused }) => !paused);
  const withTenants = clusters.filter(
    (it) => grantsIn(deployment.config, it).length > 0 || registryOf(deployment, it.name)?.keys.length,
  );
  return [
    ...withTenants.map(({ name }): Job => ({ kind: 'discover', cluster: name })),
    ...clusters.map(({ name }): Job => ({ kind: 'sweep', cluster: name })),
  ];
}

export const sweepJobs = (deployment: Deployment): Job[] => [
  ...sourceJobs(deployment),
  ...clusterJobs(deployment),
];
