import { Stack } from 'aws-cdk-lib';
import { RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { EVENT_SOURCE } from '../shared/model/events.js';
import { roleName } from '../shared/model/installation.js';
import { Handler, TABLE_READS, TABLE_WRITES, type HandlerProps } from './handler.js';
import { WORKER_TIMEOUT } from './storage.js';

/** A tenth of an account's default, and enough that a few hung clusters leave room for the rest. */
const MAX_CONCURRENT_JOBS = 100;

export function createWorker(scope: Construct, props: HandlerProps): Handler {
  const { table, jobs, delayedJobs } = props.storage;
  const worker = new Handler(scope, 'Worker', {
    ...props,
    roleName: roleName('worker', props.installation, Stack.of(scope).region),
    timeout: WORKER_TIMEOUT,
    // Lambda gives processor time in proportion to memory, and a fan-out is bound by it.
    memorySize: 1024,
    // Jobs enqueue jobs, which Lambda would stop at the sixteenth. The engine bounds its own chains.
    recursiveLoop: RecursiveLoop.ALLOW,
  });
  worker.allow([...TABLE_READS, ...TABLE_WRITES], [table.tableArn]);
  worker.allow(['sqs:SendMessage'], [delayedJobs.queueArn]);
  worker.allow(
    ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:ChangeMessageVisibility', 'sqs:GetQueueAttributes'],
    [jobs.queueArn, delayedJobs.queueArn],
  );
  worker.allowEvents(EVENT_SOURCE);
  worker.function.addEventSourceMapping('Jobs', {
    eventSourceArn: jobs.queueArn,
    // A hung cluster then holds no other job.
    batchSize: 1,
    maxConcurrency: MAX_CONCURRENT_JOBS,
    reportBatchItemFailures: true,
  });
  worker.function.addEventSourceMapping('DelayedJobs', {
    eventSourceArn: delayedJobs.queueArn,
    batchSize: 10,
    maxConcurrency: 5,
    reportBatchItemFailures: true,
  });
  return worker;
}
