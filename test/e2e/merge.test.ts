// `merge` through the deployed functions and a spoke. The sweep is off, so only events explain a result.
import { readFileSync } from 'node:fs';
import { DeleteSecretCommand } from '@aws-sdk/client-secrets-manager';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseConfig } from '../../shared/config/parse.js';
import { marked } from './support/leaks.js';
import {
  createNamespace,
  encodeData,
  eventually,
  startTestSandbox,
  type TestSandbox,
} from './support/sandbox.js';

const recipe = parseConfig(readFileSync('examples/recipes/argocd-secret.yaml', 'utf8'), 'recipe');
const roleArn = 'arn:aws:iam::444455556666:role/secretcast-recipes-us-east-2';
const config = {
  ...recipe,
  home: { account: '111122223333', region: 'eu-west-1' },
  sweep: 'off',
  clusters: [{ name: 'hub', eks: { name: 'prod-hub', region: 'us-east-2', roleArn } }],
};
const [SSO, WEBHOOK] = ['oidc.okta.clientSecret', 'webhook.github.secret'];

let sandbox: TestSandbox;
const asOwner = (command: string, password: string) =>
  sandbox.cluster('hub').kubectl(
    [...command.split(' '), '--filename=-'],
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: 'argocd', name: 'argocd-secret', labels: { app: 'argocd' } },
      data: encodeData({ 'admin.password': password }),
    }),
  );
const expectKeys = (password: string, ours: object) =>
  eventually(async () =>
    expect(await sandbox.copies('argocd-secret')).toEqual({
      'hub/argocd': { 'admin.password': password, ...ours },
    }),
  );
const both = (version: string) => ({ [SSO]: marked(version), [WEBHOOK]: marked('hook') });

beforeAll(async () => {
  sandbox = await startTestSandbox(config);
  await createNamespace(sandbox.cluster('hub'), 'argocd');
});

afterAll(() => sandbox?.stop());

test('the recipe adds its keys, follows a rotation, and outlasts each way in which the owner applies', async () => {
  await asOwner('apply', 'first');
  await sandbox.createSource('platform/argocd/sso', { clientSecret: marked('v1') });
  await sandbox.createSource('ci/github/webhook', marked('hook'));
  await expectKeys('first', both('v1'));
  await sandbox.putSource('platform/argocd/sso', { clientSecret: marked('v2') });
  await expectKeys('first', both('v2'));
  for (const command of ['apply', 'apply --server-side --force-conflicts', 'replace', 'replace --force']) {
    await asOwner(command, command);
    await expectKeys(command, both('v2'));
  }
});

test('the commands serve it, and a replication that goes takes out only its keys', async () => {
  const file = sandbox.configFile(config);
  const fewer = { ...config, replications: config.replications.slice(1) };
  const fewerFile = sandbox.configFile(fewer, 'fewer.yaml');
  for (const { name } of config.replications)
    expect(await sandbox.cli('wait', name, '--config', file)).toMatchObject({ code: 0 });
  const [plan, diff, explain, status, doctor] = await Promise.all([
    sandbox.cli('plan', '--config', fewerFile),
    sandbox.cli('diff', file, '--config', fewerFile),
    sandbox.cli('explain', 'hub/argocd/argocd-secret', '--config', file),
    sandbox.cli('status', 'argocd-sso', '--config', file),
    sandbox.cli('doctor', '--config', file),
  ]);
  expect(plan.stdout).toMatch(/delete keys +argocd-sso +hub\/argocd\/argocd-secret +-oidc/);
  expect(diff.stdout).toContain('its part of Secret argocd-secret');
  expect(explain.stdout).toContain(`argocd-sso keeps ${SSO}`);
  expect([status.code, doctor.code]).toEqual([0, 0]);

  await sandbox.redeploy({ ...config, replications: [] });
  await expectKeys('replace --force', {});
  const { labels, annotations } = (await sandbox.secrets('argocd-secret'))['hub/argocd']!.metadata;
  expect([labels, annotations]).toEqual([{ app: 'argocd' }, undefined]);
});

test('a renamed set is handed the keys of a member that was deleted', async () => {
  const set = (name: string) => ({
    ...config,
    replications: [
      {
        name,
        from: { secretsManager: { pattern: 'sso/{namespace}' } },
        to: [{ clusters: ['hub'], namespaces: ['*'], name: 'argocd-secret', merge: true }],
      },
    ],
  });
  const listed = async () =>
    Object.keys((await sandbox.secrets('argocd-secret'))['hub/argocd']!.metadata.annotations ?? {});
  await sandbox.createSource('sso/argocd', { token: marked('last') });
  await sandbox.redeploy(set('old'));
  await expectKeys('replace --force', { token: marked('last') });
  await sandbox.secretsManager.send(
    new DeleteSecretCommand({ SecretId: 'sso/argocd', RecoveryWindowInDays: 7 }),
  );
  await sandbox.redeploy(set('new'));
  await eventually(async () =>
    expect(await listed()).toEqual(['marks.merge.secretcast.dev/new', 'merge.secretcast.dev/new']),
  );
  await expectKeys('replace --force', { token: marked('last') });
});
