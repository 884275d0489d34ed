import { Stack } from 'aws-cdk-lib';
import { AlarmStatusWidget, Dashboard, GraphWidget, LogQueryWidget } from 'aws-cdk-lib/aws-cloudwatch';
import type { IAlarm, IMetric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Construct } from 'constructs';
import type { Config } from '../shared/config/schema.js';
import { functionName } from '../shared/model/installation.js';
import { hasWatcher } from '../shared/watcher/watches.js';
import { deadLetterCount, oldestJobSeconds, ownMetric, watchSilence } from './metrics.js';

const FULL_WIDTH = 24;

const graph = (title: string, metric: IMetric): GraphWidget =>
  new GraphWidget({ title, left: [metric], width: FULL_WIDTH / 4 });

/** The graphs say that something is wrong. The tables, from the worker's log, say where. */
export function createDashboard(scope: Construct, config: Config, alarms: IAlarm[]): void {
  if (config.monitoring?.dashboard === false) return;
  const logGroupNames = [`/aws/lambda/${functionName(config.name, 'worker')}`];
  const table = (title: string, share: number, ...queryLines: string[]): LogQueryWidget =>
    new LogQueryWidget({
      title,
      logGroupNames,
      width: FULL_WIDTH * share,
      queryLines: [...queryLines, 'limit 20'],
    });
  const ranking = (title: string, metric: string, by: string, order: 'asc' | 'desc'): LogQueryWidget =>
    table(
      title,
      1 / 3,
      `filter ispresent(${metric})`,
      `stats latest(${metric}) as seconds by ${by}`,
      `sort seconds ${order}`,
    );

  new Dashboard(scope, 'Dashboard', {
    // An account's dashboards share one list of names across regions.
    dashboardName: `secretcast-${config.name}-${Stack.of(scope).region}`,
    widgets: [
      [new AlarmStatusWidget({ alarms, width: FULL_WIDTH })],
      [
        graph('Longest time behind', ownMetric(config, 'StaleSeconds')),
        graph('Anything failing', ownMetric(config, 'Failing')),
        graph('Longest audit silence', ownMetric(config, 'AuditSilenceSeconds')),
        graph('First certificate expiry', ownMetric(config, 'SecondsToExpiry', 'Minimum')),
      ],
      [
        graph('Clusters swept', ownMetric(config, 'Sweeps', 'Sum')),
        graph('Oldest job', oldestJobSeconds(config)),
        graph('Dead letters', deadLetterCount(config)),
        ...(hasWatcher(config) ? [graph('Longest watch silence', watchSilence(config))] : []),
      ],
      [
        ranking('Replications furthest behind', 'StaleSeconds', 'replication', 'desc'),
        ranking('Clusters silent longest', 'AuditSilenceSeconds', 'cluster', 'desc'),
        ranking('Certificates that expire first', 'SecondsToExpiry', 'replication', 'asc'),
      ],
      [
        table(
          'Problems',
          1,
          'filter ispresent(problem.code)',
          'stats count(*) as times, latest(changeId) as lastChangeId by problem.code, problem.subject, problem.cause',
          'sort times desc',
        ),
      ],
    ],
  });
}
