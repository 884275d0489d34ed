// Bounds the time that one pass spends on templates that are rendered again for each namespace.
import { refusal } from './refusal.js';

/** Longer than a pass's turn, so that a pass with quick templates and many writes is continued rather than failed. */
const MAX_TOTAL_MS = 30_000;

/** Only the time inside `render` counts. It is the processor's time, so it is read from the clock that Liquid uses. */
export function sharedRenderTime(): <T>(subject: string, render: () => T) => T {
  let spentMs = 0;
  return (subject, render) => {
    if (spentMs >= MAX_TOTAL_MS)
      throw refusal(
        'TemplateFailed',
        subject,
        `The templates used up their ${MAX_TOTAL_MS / 1000} seconds on other namespaces of this cluster.`,
        'Make the templates that read target quicker, or split the replication.',
      );
    const startedAt = performance.now();
    try {
      return render();
    } finally {
      spentMs += performance.now() - startedAt;
    }
  };
}
