// Deleting a copy loses its restart mark. So while a copy is being replaced, the table records that a restart is due.
import { read, replacingKey, write } from '../../state/records.js';
import type { Assignment } from '../copies/assignment.js';

export interface Replacements {
  /** Each `NAMESPACE/NAME` at which a create is a change of data. */
  readonly places: ReadonlySet<string>;
  /** Resolves once the table has the place. Only then may the copy be deleted. */
  readonly begin: (place: string) => Promise<void>;
  /** Forgets the places that need nothing more, unless another worker has written since. */
  readonly end: (isOver: (place: string) => boolean) => Promise<void>;
}

export async function readReplacements({
  ports,
  unit,
  cluster,
  revision,
}: Assignment): Promise<Replacements> {
  const key = replacingKey(unit.id, cluster.name);
  let [item] = revision.spec.restart ? await read(ports.table, [key]) : [];
  const places = new Set(item?.body);
  let turn: Promise<void> = Promise.resolve();

  // Replacements run in parallel, so one write covers all that began while the last was under way.
  async function store(place: string): Promise<void> {
    while (!item?.body.includes(place)) {
      item = (await write(ports, key, [...places], item)) ?? (await read(ports.table, [key]))[0];
      for (const theirs of item?.body ?? []) places.add(theirs);
    }
  }

  return {
    places,
    begin: (place) => {
      places.add(place);
      return (turn = turn.then(() => store(place)));
    },
    end: async (isOver) => {
      if (item?.body.some(isOver))
        await write(
          ports,
          key,
          item.body.filter((place) => !isOver(place)),
          item,
        );
    },
  };
}
