import { distinct, type Problem } from './problem.js';

/** Work that is under way, and will be tried again. */
export const pending = (subject: string, cause: string): Problem => ({
  code: 'Pending',
  subject,
  cause,
  fix: 'None is needed: it is tried again. If it lasts, read the worker log.',
});

export const paused = (subject: string): Problem => ({
  code: 'Paused',
  subject,
  cause: 'It is paused, so nothing is written for it or taken from it.',
  fix: 'Remove `paused` from the config to resume.',
});

export const held = (subject: string, cause: string): Problem => ({
  code: 'Held',
  subject,
  cause,
  fix: 'Let the rollout reach this cluster. If it has halted, run `secretcast approve`.',
});

/** These say why something waits, or how it was mended. Every other problem is a failure. */
export const isFailure = ({ code }: Problem): boolean =>
  ![
    'Pending',
    'Paused',
    'Held',
    'Halted',
    'EventsMissed',
    'AuditSilent',
    'WatchSilent',
    'CopiesLeft',
  ].includes(code);

/** What a record keeps: each problem once, and failures before notices. */
export const worstOf = (problems: readonly Problem[], limit: number): Problem[] =>
  distinct([...problems.filter(isFailure), ...problems]).slice(0, limit);

export const needsAttention = (problem: Problem): boolean => problem.code === 'Halted' || isFailure(problem);

export const sourceMissing = (subject: string): Problem => ({
  code: 'SourceMissing',
  subject,
  cause: 'The source does not exist, or is scheduled for deletion.',
  fix: 'Create or restore it, or correct its name. Its copies stay unless `onSourceDeleted` is `delete`.',
});

export const sourceLost = (subject: string): Problem => ({
  code: 'SourceMissing',
  subject,
  cause:
    'Its cluster was rebuilt or replaced, and came back without it. That is no deletion, so its copies stay.',
  fix: 'Restore it. To be rid of its copies, take it out of the config, or create it and then delete it.',
});

const PATIENT_ATTEMPTS = 4;

/** This is only pending at first: a new version may not be readable at once, and a deletion needs a second read. */
export const versionMissing = (subject: string, attempts: number): Problem =>
  attempts < PATIENT_ATTEMPTS
    ? pending(subject, 'The source changed while it was being read.')
    : {
        code: 'VersionMissing',
        subject,
        cause: 'Its version cannot be read: that does not exist, or the secret was deleted.',
        fix: 'Restore the secret, or pin a version that exists.',
      };
