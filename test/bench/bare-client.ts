// The ceiling, as a function: a keep-alive client that sends only the requests that it is given.
import { Agent, request } from 'node:https';
import { DynamoDBClient, type DynamoDBClientConfig, ListTablesCommand } from '@aws-sdk/client-dynamodb';

export interface BareWork {
  readonly server: string;
  readonly ca: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly concurrency: number;
  /** So many of the smallest AWS calls to make first, one after another. */
  readonly aws?: { readonly settings: DynamoDBClientConfig; readonly calls: number };
  /** Paths to read side by side, before the writes. The answers are not parsed. */
  readonly reads?: readonly string[];
  readonly copies: readonly { readonly namespace: string; readonly name: string }[];
  /** Base64. */
  readonly value: string;
}

let agent: Agent | undefined;
let dynamoDb: DynamoDBClient | undefined;

function send(work: BareWork, method: string, path: string, body?: object): Promise<void> {
  agent ??= new Agent({ keepAlive: true, ca: work.ca });
  const accept = body ? 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' : 'application/json';
  const headers = { accept, 'content-type': 'application/json', 'user-agent': 'bare', ...work.headers };
  return new Promise((resolve, reject) => {
    request(work.server + path, { method, headers, agent }, (response) => {
      if (response.statusCode !== 200) reject(new Error(`${method} ${path}: ${response.statusCode}`));
      response.on('end', resolve).resume();
    })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

export async function handler(work: BareWork): Promise<void> {
  for (let call = 0; work.aws && call < work.aws.calls; call += 1) {
    dynamoDb ??= new DynamoDBClient(work.aws.settings);
    await dynamoDb.send(new ListTablesCommand());
  }
  await Promise.all((work.reads ?? []).map((path) => send(work, 'GET', path)));
  const copies = work.copies.values();
  const write = async (): Promise<void> => {
    for (const metadata of copies) {
      const path = `/api/v1/namespaces/${metadata.namespace}/secrets/${metadata.name}`;
      await send(work, 'PUT', path, { metadata, data: { value: work.value } });
    }
  };
  await Promise.all(Array.from({ length: work.concurrency }, write));
}
