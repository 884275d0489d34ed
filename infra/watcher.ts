// The function that holds the watches, and the two rules that start it.
import { Duration } from 'aws-cdk-lib';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { Role } from 'aws-cdk-lib/aws-iam';
import { RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { Config } from '../shared/config/schema.js';
import { secretRuleName, WATCHER_RULES } from '../shared/model/installation.js';
import { WATCHER_SOURCE } from '../shared/model/watch.js';
import { hasWatcher, sharesOf, watchCount } from '../shared/watcher/watches.js';
import { Handler, type HandlerProps } from './handler.js';

const MEMORY_MB = { least: 256, step: 128 };
const WATCHES_PER_STEP = 2000;

/** It runs all the time, so its memory is its price. Lambda also gives processor time in proportion to it. */
export const watcherMemoryMb = (config: Config): number =>
  MEMORY_MB.least +
  MEMORY_MB.step * Math.floor(Math.max(0, ...sharesOf(config).map(watchCount)) / WATCHES_PER_STEP);

/**
 * A right to watch is a right to read, so a role of its own would protect no cluster. With the worker's, it needs no
 * further access entry, and spokes and key policies already trust it.
 */
export function createWatcher(
  scope: Construct,
  props: HandlerProps,
  config: Config,
  workerRole: Role,
): Handler | undefined {
  if (!hasWatcher(config)) return undefined;
  const watcher = new Handler(scope, 'Watcher', {
    ...props,
    role: workerRole,
    timeout: Duration.minutes(15),
    memorySize: watcherMemoryMb(config),
    // Each watcher starts its successor, which Lambda might take for a loop.
    recursiveLoop: RecursiveLoop.ALLOW,
  });
  watcher.allowEvents(WATCHER_SOURCE);
  const rule = (id: string): { ruleName: string; targets: LambdaFunction[] } => ({
    ruleName: secretRuleName(config.name, id),
    targets: [new LambdaFunction(watcher.function)],
  });
  new Rule(watcher, 'Start', {
    ...rule(WATCHER_RULES.start),
    eventPattern: { source: [WATCHER_SOURCE], detail: { installation: [config.name] } },
  });
  // Replaces a watcher that died, and measures the silence. An invocation that finds nothing to do ends at once.
  new Rule(watcher, 'Schedule', {
    ...rule(WATCHER_RULES.schedule),
    schedule: Schedule.rate(Duration.minutes(1)),
  });
  return watcher;
}
