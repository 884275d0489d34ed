// A run sets no timer, so it cannot wait for a second read to confirm a first version.
import type { EnginePorts } from '../../model/engine-ports.js';

export const acceptingFirstRead =
  (clientOf: EnginePorts['source']): EnginePorts['source'] =>
  (kind, declarations) => {
    const client = clientOf(kind, declarations);
    return {
      ...client,
      accept(before, seen, read) {
        const accepted = client.accept(before, seen, read);
        return accepted.version === undefined && !accepted.gone ? seen : accepted;
      },
    };
  };
