// Runs the bare client as the functions run: in a warm process of its own, on the same Node.
import { fileURLToPath } from 'node:url';
import pMap from 'p-map';
import { startFunction } from '../../sandbox/aws/lambda.js';
import { createSecret } from '../../sandbox/demo/objects.js';
import { toolPath } from '../../sandbox/tools.js';
import type { BareWork } from './bare-client.js';
import { SETUP_CONCURRENCY, type Fleet, type Sample } from './fleet.js';
import { newValue } from './subject.js';

type Writes = Pick<BareWork, 'copies' | 'concurrency' | 'reads' | 'aws'> & Partial<Pick<BareWork, 'headers'>>;

export interface Ceiling {
  /** Creates a Secret of this name in each namespace, for `time` to write. */
  seed(name: string, namespaces: readonly string[]): Promise<BareWork['copies']>;
  time(writes: Writes): Promise<Sample>;
  stop(): Promise<void>;
}

export async function startCeiling(fleet: Fleet, clusterName: string): Promise<Ceiling> {
  const cluster = fleet.cluster(clusterName);
  const client = startFunction(
    {
      name: 'bare-client',
      arn: 'bare-client',
      roleArn: '',
      file: fileURLToPath(new URL('bare-client.js', import.meta.url)),
      exportName: 'handler',
      env: {},
      timeoutMs: 300_000,
      memoryMb: 1024,
      reservedConcurrency: 1,
    },
    { node: await toolPath('node'), logFile: fleet.path('bare-client.log'), awsEnv: {} },
  );

  async function write(writes: Writes, value: string): Promise<void> {
    const { error } = await client.invoke({
      ...writes,
      server: cluster.server,
      ca: cluster.ca,
      headers: { authorization: `Bearer ${cluster.token}`, ...writes.headers },
      value: Buffer.from(value).toString('base64'),
    } satisfies BareWork);
    if (error) throw new Error(`The bare client failed (${error}).`);
  }

  return {
    async seed(name, namespaces) {
      const copies = namespaces.map((namespace) => ({ namespace, name }));
      await fleet.unnoticed(() =>
        pMap(copies, (copy) => createSecret(cluster, copy, { value: newValue() }), {
          concurrency: SETUP_CONCURRENCY,
        }),
      );
      return copies;
    },
    time(writes) {
      const value = newValue();
      const awaited = { cluster, copies: writes.copies.length, value };
      return fleet.unnoticed(() => fleet.time(awaited, () => write(writes, value)));
    },
    stop: () => client.stop(),
  };
}
