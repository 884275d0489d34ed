// Of two resources that fill one Secret, a manifest does not show which holds it today.
import { fixedName } from '../../shared/config/replication.js';
import { append } from '../../shared/model/groups.js';
import { allowsName, type Selector, spelledNames, usesLabels } from '../../shared/model/selector.js';
import { toReplication } from './assemble.js';
import { idOf, type Manifest } from './manifest.js';
import type { Converted, Draft } from './peer.js';
import { Refusal } from './refusal.js';

interface Writer {
  readonly manifest: Manifest;
  readonly draft: Draft;
  readonly namespaces: Selector;
  /** The same for two writers that give a copy the same data. */
  readonly data: string;
}

/** By the cluster, kind and name of their copies. A label may keep two writers apart, so it proves nothing. */
function writersOf(converted: readonly Converted[]): Map<string, Writer[]> {
  const writers = new Map<string, Writer[]>();
  for (const { manifest, drafts } of converted) {
    for (const draft of drafts) {
      const { keys, rename, template } = draft.secret ?? {};
      const data = JSON.stringify([draft.from, keys, rename, template]);
      for (const target of draft.to.filter(({ merge, namespaces }) => !merge && !usesLabels(namespaces))) {
        const name = fixedName(toReplication('', draft), target);
        const copy = JSON.stringify([target.clusters, manifest.kind === 'ConfigMap', name]);
        if (name) append(writers, copy, { manifest, draft, namespaces: target.namespaces, data });
      }
    }
  }
  return writers;
}

/** The writers that are sure to reach each namespace that one of them names. */
function byNamespace(writers: readonly Writer[]): Map<string, Writer[]> {
  const reaching = new Map<string, Writer[]>();
  for (const writer of writers)
    for (const namespace of spelledNames(writer.namespaces) ?? []) append(reaching, namespace, writer);
  for (const writer of writers.filter(({ namespaces }) => !spelledNames(namespaces)))
    for (const [namespace, its] of reaching) if (allowsName(writer.namespaces, namespace)) its.push(writer);
  return reaching;
}

/** Returns a check that refuses a draft if another resource gives one of its copies other data. */
export function rivalCheck(converted: readonly Converted[]): (draft: Draft) => void {
  const refusals = new Map<Draft, Refusal>();
  for (const [namespace, writers] of [...writersOf(converted).values()].flatMap((it) => [
    ...byNamespace(it),
  ])) {
    for (const { draft, data } of writers) {
      const rival = writers.find((other) => other.data !== data);
      if (!rival) break;
      refusals.set(
        draft,
        new Refusal(
          `Its copy in ${namespace} is also written by ${idOf(rival.manifest)}, with other data.`,
          'Remove or narrow the one that does not hold it today, and import again.',
        ),
      );
    }
  }
  return (draft) => {
    const refusal = refusals.get(draft);
    if (refusal) throw refusal;
  };
}
