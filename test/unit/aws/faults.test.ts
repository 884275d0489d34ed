// What moto never does: deny, throttle, or fail part of a batch.
import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { eventBridgeBus } from '../../../shared/aws/event-bus.js';
import { encodeMessage } from '../../../shared/aws/message.js';
import { sqsQueue } from '../../../shared/aws/queue.js';
import { awsSecretsManager } from '../../../shared/aws/secrets-manager.js';
import { decodeItem, encodeItem } from '../../../shared/aws/table-item.js';
import { dynamoTable } from '../../../shared/aws/table.js';
import { MAX_COPIES, slotOf, tokenOf } from '../../../shared/engine/copies/places.js';
import { logRepairs } from '../../../shared/engine/deliver/repairs.js';
import { httpStub } from './http-stub.js';

describe('Secrets Manager', () => {
  test.each([
    ['AccessDeniedException', 'SourceDenied', 'secretsmanager:GetSecretValue'],
    ['DecryptionFailure', 'SourceDenied', 'kms:Decrypt'],
    ['InvalidRequestException', 'SourceUnavailable', 'Try again'],
    ['ExpiredTokenException', 'SourceUnavailable', 'Log in'],
    ['ThrottlingException', 'SourceUnavailable', 'quota'],
  ])('%s is %s, never absent', async (type, code, fix) => {
    await httpStub(() => [400, { __type: type, message: 'plum-47' }]);
    const read = await awsSecretsManager().getValue(
      'arn:aws:secretsmanager:eu-west-1:1:secret:db-a1B2c3',
      'v1',
    );
    expect(read).toMatchObject({
      problem: { code, subject: 'secretsmanager:db', fix: expect.stringContaining(fix) },
    });
    expect(JSON.stringify(read)).not.toContain('plum-47');
  });

  test.each(['{"SecretString": plum-47', '{}'])('the answer %s is no value', async (body) => {
    await httpStub(() => [200, body]);
    const read = await awsSecretsManager().getValue('db', 'v1');
    expect(read.kind).toBe('unknown');
    expect(JSON.stringify(read)).not.toContain('plum-47');
  });

  test('a list that fails on a later page is unknown', async () => {
    await httpStub((index) =>
      index === 0
        ? [200, { SecretList: [{ Name: 'a' }], NextToken: 'x' }]
        : [400, { __type: 'AccessDeniedException' }],
    );
    expect(await awsSecretsManager().list({ prefix: '', tagKeys: [] })).toMatchObject({
      problem: { code: 'SourceDenied' },
    });
  });

  test('no prefix or tag negates or breaks a filter', async () => {
    const stub = await httpStub(() => [200, {}]);
    await awsSecretsManager().list({ prefix: '!a', tagKeys: ['équipe', 'team name'] });
    expect(stub.bodies()[0].Filters).toEqual([{ Key: 'tag-key', Values: ['team'] }]);
  });
});

describe('the table', () => {
  const unprocessed = { UnprocessedKeys: { t: { Keys: [{ id: { S: 'k' } }] } } };

  test('asks again for unprocessed keys', async () => {
    const item = { version: 'v', body: { a: 1 } };
    const encoded = encodeItem('k', item);
    const stored = { ...encoded, body: { B: Buffer.from(encoded.body?.B ?? []).toString('base64') } };
    await httpStub((index) => [200, index === 0 ? unprocessed : { Responses: { t: [stored] } }]);
    expect(await dynamoTable('t').get(['k'])).toEqual([item]);
  });

  test.each([
    ['a usual', 'payments-service-primary-database-credentials'],
    ['the longest', createHash('shake256', { outputLength: 127 }).digest('hex').slice(1)],
  ])('holds the most places that a delivery may have, with %s name and a rival', (_, name) => {
    const copies = Array.from({ length: MAX_COPIES }, (_, index) => ({
      namespace: `preview-${createHash('md5').update(String(index)).digest('hex').slice(0, 8)}`,
      name,
      uid: String(index),
      resourceVersion: '7',
    }));
    const places = Object.fromEntries(copies.map((copy) => [slotOf(copy), tokenOf(copy)]));
    const attempts = new Map(
      copies.map((it) => [
        slotOf(it),
        { subject: `hub/${it.namespace}/${it.name}`, isDone: true, by: 'argocd' },
      ]),
    );
    const repairs = [1000, 5000, 20_000].reduce(
      (log, now) => logRepairs(log, attempts, () => false, now),
      {},
    );
    const item = { version: 'v', body: { places, repairs } };
    expect(decodeItem(encodeItem('k', item))).toEqual(item);
  });

  test('never takes an unprocessed key for absent', async () => {
    await httpStub(() => [200, unprocessed]);
    await expect(dynamoTable('t').get(['k'])).rejects.toMatchObject({ problems: [{ code: 'AwsFailed' }] });
  });
});

test('the queue sends again only what failed, under the same deduplication id', async () => {
  const jobs = [
    { kind: 'sweep', cluster: 'a' },
    { kind: 'sweep', cluster: 'b' },
  ] as const;
  const taken = jobs.map((job, index) => ({
    Id: String(index),
    MD5OfMessageBody: createHash('md5').update(encodeMessage(job)).digest('hex'),
  }));
  const stub = await httpStub((index) => [
    200,
    { Successful: [taken[index]], Failed: index === 0 ? [{ Id: '1' }] : [] },
  ]);
  await sqsQueue('prod', { job: `${stub.url}/jobs.fifo` }).send(jobs);
  const [first, second] = stub.bodies();
  expect(second.Entries).toEqual([first.Entries[1]]);
});

test('the event bus sends again only what failed, and throws if that keeps failing', async () => {
  const refused = { ErrorCode: 'InternalFailure' };
  const stub = await httpStub((index) => [
    200,
    { FailedEntryCount: 1, Entries: index === 0 ? [{ EventId: 'e' }, refused] : [refused] },
  ]);
  const detail = {
    installation: 'prod',
    replication: 'db',
    revision: 1,
    cluster: 'hub',
    namespace: 'a',
    name: 'b',
  };
  const events = ['1', '2'].map((id) => ({ type: 'Copy Repaired', detail: { ...detail, id } }) as const);
  await expect(eventBridgeBus().publish(events)).rejects.toThrow('refusing 1 of 2');
  expect(stub.bodies()[1].Entries).toEqual([stub.bodies()[0].Entries[1]]);
});
