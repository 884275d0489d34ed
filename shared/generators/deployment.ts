// All that is deployed: the config, the members of its sets and the tenants' resources.
import type { Config, Replication, Source } from '../config/schema.js';
import type { Variant } from '../config/variants.js';
import type { Declarations } from '../model/declarations.js';
import type { EnginePorts } from '../model/engine-ports.js';
import { type UnitId, unitId } from '../model/job.js';
import type { Item } from '../model/ports.js';
import type { Head } from '../model/records.js';
import type { Unit } from '../model/unit.js';
import type { TenantEntry } from './tenants/entry.js';

/** A config as the table holds it. */
export type Snapshot = Config & {
  /** By replication, the generation of an earlier deploy that declared it just as this one does. */
  readonly generations?: Readonly<Record<string, number>>;
  /** For each unit or set that a later deploy added, the lowest generation that it can have had. */
  readonly firstGenerations?: Readonly<Record<string, number>>;
  /** The removed replications that kept their copies. A copy's own mark may date from before that was declared. */
  readonly keptOnRemoval?: readonly string[];
};

/** Stands for all the members of a set. */
export const setId = (replication: string): UnitId => unitId(replication, '*');

/** The members of one set. */
export interface Roster {
  /** The ids of their sources. One that is gone stays for as long as it has copies. */
  readonly members: readonly string[];
  /** For each member that joined after the first listing, the set's generation at that time. */
  readonly firstGenerations?: Readonly<Record<string, number>>;
  /** The set's generation when it was last listed. */
  readonly listedFor?: number;
  /** A digest of the last `from` that matched any secret. */
  readonly matched?: string;
}

export interface DeclaredSet {
  readonly source: Source;
  readonly roster: Roster;
  /** It has been listed since its declaration last changed. */
  readonly isListed: boolean;
  readonly hasMatched: boolean;
}

/** One replication, and what it compiles to. */
export interface Declared {
  readonly replication: Replication;
  readonly generation: number;
  readonly units: readonly Unit[];
  readonly set?: DeclaredSet;
  /** One for each unit of a replication in the config that is no set. */
  readonly variants?: readonly Variant[];
}

export interface Deployment extends Declarations {
  readonly config: Config;
  /** By name. Those of tenants are here as far as the grants allow them. */
  readonly replications: ReadonlyMap<string, Declared>;
  /** By the name of the replication. */
  readonly tenants: ReadonlyMap<string, TenantEntry>;
  readonly keptOnRemoval: ReadonlySet<string>;
}

/** The engine's ports, for the jobs that need to know where units come from. */
export interface DeploymentPorts extends EnginePorts {
  readonly declarationsAt: (head: Item<Head> | undefined) => Promise<Deployment | undefined>;
}

/** Whether the unit exists, and is not paused. */
export const isRunning = ({ units }: Deployment, id: UnitId): boolean => units.get(id)?.paused === false;

export const activeIn = ({ replications }: Deployment): Declared[] =>
  [...replications.values()].filter(({ replication }) => !replication.paused);
