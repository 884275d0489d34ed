// Whether the engine had grounds to delete a copy, or to let go of it.
import type { Replication } from '../../../shared/config/schema.js';
import { replicationOf } from '../../../shared/model/job.js';
import { INJECTED } from '../scenario/names.js';
import { holderOf, markedSource, nameOf } from './marks.js';
import { type Claim, claimsIn, dataText, type Input, type Reading, readingOf } from './meaning.js';
import { originsOf, replicationIn } from './origins.js';
import { type EngineWrite, slotOf, viewsOf, violation } from './engine-write.js';

const firstPosition = ({ floor }: EngineWrite, input: Input): number => floor.sources.get(slotOf(input)) ?? 0;

/** All that the input has given since this copy's data. */
const readingsOf = (write: EngineWrite, input: Input): Reading[] =>
  write.history
    .source(input.id)
    .slice(firstPosition(write, input))
    .map(({ state }) => readingOf(input, state));

/** A source that went with its cluster was not deleted, unless someone says so. */
const wasDeleted = (write: EngineWrite, input: Input): boolean =>
  write.history
    .source(input.id)
    .slice(firstPosition(write, input))
    .some(({ at, state }) => {
      const isLost = input.source.kubernetes && write.history.sourcesLostAt.includes(at);
      return readingOf(input, state) === 'missing' && (!isLost || write.wasApproved);
    });

const isWithdrawn = (write: EngineWrite, { replication, inputs }: Claim): boolean =>
  replication.onSourceDeleted === 'delete' && inputs.some((input) => wasDeleted(write, input));

function mayHaveLapsed(write: EngineWrite, claim: Claim): boolean {
  if (isWithdrawn(write, claim)) return true;
  if (!claim.isMember) return false;
  const [input] = claim.inputs;
  const readings = readingsOf(write, input!);
  // A member that is not there wants no name, but keeps the copies that it filled.
  return (
    readings.includes('deselected') ||
    (readings.includes('missing') && markedSource(write.before) !== input!.id)
  );
}

/** The replication's claims on this name, for each way in which the job can have seen the namespace. */
const claimsByView = (write: EngineWrite, replication: Replication): Claim[][] =>
  [...viewsOf(write)].map(({ cluster, namespace }) =>
    namespace && !namespace.terminating
      ? claimsIn(write.history, replication, cluster, namespace).filter(
          ({ name }) => name === nameOf(write.secret),
        )
      : [],
  );

/** The holder's declarations since the one that made this copy. A held cluster may be at any of them. */
function holderDeclarations(write: EngineWrite): Replication[] {
  const holder = holderOf(write.cluster.name, write.before)!;
  const since = write.history.declarations.slice(write.floor.declarations.get(holder) ?? 0);
  return [...new Set(since.flatMap(({ state }) => replicationIn(state, holder) ?? []))];
}

function isBeingReplaced(write: EngineWrite): boolean {
  const { type, data, immutable } = write.secret;
  const needsIt = (fingerprint: string): boolean =>
    immutable
      ? data.has(INJECTED) || fingerprint !== `${type} ${dataText(data)}`
      : !fingerprint.startsWith(`${type} `);
  // A new holder may still be at an earlier declaration, behind a wave.
  const { job } = write.by;
  const writer = job?.kind === 'deliver' ? replicationOf(job.unit) : undefined;
  const ofWriter = write.history.declarations.flatMap(({ state }) => {
    const replication = replicationIn(state, writer);
    return replication?.rollout ? replication : [];
  });
  const present = write.configs.flatMap(({ replications }) => replications);
  return [...new Set([...holderDeclarations(write), ...ofWriter, ...present])]
    .flatMap((replication) => claimsByView(write, replication).flat())
    .flatMap((claim) => [...originsOf(write.history, claim, (input) => firstPosition(write, input))])
    .some(({ expected }) => needsIt(expected.fingerprint));
}

function isUnwanted(write: EngineWrite): boolean {
  return write.configs.some(({ replications }) =>
    replications.every((replication) =>
      claimsByView(write, replication).some((claims) => claims.every((claim) => mayHaveLapsed(write, claim))),
    ),
  );
}

function mustBeKept(write: EngineWrite): boolean {
  const declarations = holderDeclarations(write);
  const keeps = ({ onRemoved, adopt }: Replication): boolean =>
    (onRemoved ?? (adopt ? 'keep' : 'delete')) === 'keep';
  const everyone = [...declarations, ...write.configs.flatMap(({ replications }) => replications)];
  return (
    write.floor.declarations.size === 1 &&
    declarations.every(keeps) &&
    !everyone.some((each) =>
      claimsByView(write, each)
        .flat()
        .some((claim) => isWithdrawn(write, claim)),
    )
  );
}

export function checkRemoval(write: EngineWrite, isDelete: boolean): 'deleted' | 'released' | 'replaced' {
  const mayReplace = isDelete && isBeingReplaced(write);
  const isDenied = (write.cluster.deniesCreatesSince ?? Infinity) < write.by.startedAt;
  if (mayReplace && !isDenied) return 'replaced';
  if (!isUnwanted(write)) {
    if (mayReplace)
      throw violation('last good value', write, 'was deleted for a replacement that is refused');
    throw violation(
      'deletes only on evidence',
      write,
      `was ${isDelete ? 'deleted' : 'let go'} while it was wanted`,
    );
  }
  if (isDelete && mustBeKept(write)) {
    throw violation('deletes only on evidence', write, 'was deleted, though onRemoved says to keep it');
  }
  return isDelete ? 'deleted' : 'released';
}
