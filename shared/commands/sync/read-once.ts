// The jobs of one run share a process, so they can share what they read. A version's value never changes.
import type { EnginePorts } from '../../model/engine-ports.js';
import type { Read } from '../../model/result.js';
import type { SourceValue } from '../../model/source.js';

export function readingOnce(clientOf: EnginePorts['source']): EnginePorts['source'] {
  const reads = new Map<string, Read<SourceValue>>();
  return (kind, declarations) => {
    const client = clientOf(kind, declarations);
    return {
      ...client,
      async read(source, version) {
        const key = JSON.stringify([source, version.address, version.version]);
        const read = reads.get(key) ?? (await client.read(source, version));
        if (read.kind === 'found') reads.set(key, read);
        return read;
      },
    };
  };
}
