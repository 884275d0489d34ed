import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { handler } from '../../functions/deploy.js';
import { table } from '../../functions/runtime/environment.js';
import { deployCustomResource } from '../../sandbox/aws/custom-resource.js';
import { headKey, read } from '../../shared/state/records.js';
import { resolve } from './iam.js';
import { artifactOf, CONFIG, HOME, ORDERS, stackFor, templateOf } from './synth.js';

vi.mock('../../functions/runtime/environment.js', async () => {
  const { memoryTable } = await import('../../shared/commands/sync/memory-table.js');
  return { table: memoryTable(), queue: { send: vi.fn() }, telemetry: { log: vi.fn(), flush: vi.fn() } };
});

const ServiceToken = `arn:aws:lambda:${HOME.region}:${HOME.account}:function:secretcast-prod-deploy`;
const holding = (file: string) => ({ replications: [{ ...ORDERS, secret: { template: { file } } }] });

test('a stack that holds the config as one string updates to lines, and rolls back', async () => {
  const fields = { ...holding('a,{"b":1}\nc\\n'), maxDeletes: 0 };
  const { Config, Format } = templateOf(stackFor(fields)).Resources.Declarations.Properties;
  expect(Config['Fn::Join'][1].length).toBeGreaterThan(5);
  const old = { ServiceToken, Config: JSON.stringify(CONFIG) };
  const lines = { ServiceToken, Config: resolve(Config), Format: String(Format) };
  const invoke = (_arn, event) => handler(event, { getRemainingTimeInMillis: () => 120_000 });
  let deployed;
  for (const [properties, expected] of [
    [old, CONFIG],
    [lines, { ...CONFIG, ...fields }],
    [old, CONFIG],
  ]) {
    deployed = await deployCustomResource(
      { logicalId: 'Declarations', type: 'Custom', properties },
      deployed,
      invoke,
    );
    const [head] = await read(table, [headKey]);
    const [
      {
        body: {
          generations: _generations,
          firstGenerations: _firstGenerations,
          keptOnRemoval: _kept,
          ...stored
        },
      },
    ] = await read(table, [head.body.snapshotKey]);
    expect({ id: deployed.physicalId, stored }).toEqual({
      id: 'declarations',
      stored: { ...expected, home: HOME },
    });
  }
});

test('a config of too many lines stays one string, so that the template fits CloudFormation', () => {
  const [replication] = holding('a\n'.repeat(30_000)).replications;
  const replications = ['a', 'b', 'c'].map((name) => ({ ...replication, name }));
  const { template, templateFullPath } = artifactOf(stackFor({ replications }));
  expect(JSON.parse(template.Resources.Declarations.Properties.Config)).toEqual({ ...CONFIG, replications });
  expect(readFileSync(templateFullPath).length).toBeLessThan(1_000_000);
});
