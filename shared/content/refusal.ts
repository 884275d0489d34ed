import { type ProblemCode, ProblemError } from '../model/problem.js';
import { found, type Result, unknown } from '../model/result.js';

/**
 * Ends a rendering. `cause` may quote the declaration and the names of keys, which a plan shows too. It never quotes
 * a value, nor a name from JSON that could not be turned into keys.
 */
export const refusal = (code: ProblemCode, subject: string, cause: string, fix: string): ProblemError =>
  new ProblemError({ code, subject, cause, fix });

/** Gives a refusal that `build` throws as the problem of its result. */
export function refusing<T>(build: () => T): Result<T> {
  try {
    return found(build());
  } catch (error) {
    if (error instanceof ProblemError && error.problems[0]) return unknown(error.problems[0]);
    throw error;
  }
}
