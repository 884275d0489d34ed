// The functions that EventBridge invokes: on a change of a source in AWS, and on the sweep's schedule.
import { Duration } from 'aws-cdk-lib';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { SqsDestination } from 'aws-cdk-lib/aws-lambda-destinations';
import type { Construct } from 'constructs';
import { DEFAULTS, type Config } from '../shared/config/schema.js';
import { durationMs } from '../shared/model/duration.js';
import { secretRuleName } from '../shared/model/installation.js';
import { Handler, type HandlerProps } from './handler.js';
import { homeRules } from './needs.js';

/** These events never hold a value, so those that fail may be kept. */
export function createTarget(
  scope: Construct,
  id: 'SecretEvents' | 'SpokeEvents' | 'Sweep' | 'Renew',
  props: HandlerProps,
): { handler: Handler; targets: LambdaFunction[] } {
  const { deadLetters } = props.storage;
  const handler = new Handler(scope, id, { ...props, onFailure: new SqsDestination(deadLetters) });
  return { handler, targets: [new LambdaFunction(handler.function, { deadLetterQueue: deadLetters })] };
}

export function createSecretEvents(scope: Construct, props: HandlerProps, config: Config): void {
  const { handler, targets } = createTarget(scope, 'SecretEvents', props);
  for (const [id, eventPattern] of homeRules(config)) {
    new Rule(handler, id, { ruleName: secretRuleName(props.installation, id), eventPattern, targets });
  }
}

export function createSweep(scope: Construct, props: HandlerProps, { sweep = DEFAULTS.sweep }: Config): void {
  if (sweep === 'off') return;
  const { handler, targets } = createTarget(scope, 'Sweep', props);
  const rate = Duration.millis(durationMs(sweep));
  new Rule(handler, 'Schedule', { schedule: Schedule.rate(rate), targets });
}
