// Reads the token that the renewal function stored. It cannot mint one.
import { refusing } from '../../content/refusal.js';
import { keysOfValue } from '../../content/values.js';
import { functionName } from '../../model/installation.js';
import type { Ports } from '../../model/ports.js';
import type { Problem } from '../../model/problem.js';
import { found, unknown } from '../../model/result.js';
import type { SourceClient } from '../../model/source.js';
import type { Surroundings } from '../kind.js';
import { acceptUnlessStale, READ_LAG_MS } from '../stale-reads.js';
import type { EcrSource } from './kind.js';
import { expiryOf, OVERDUE_WITH_MS_LEFT, RENEW_WITH_MS_LEFT } from './lifetime.js';
import { tokenSecretName } from './names.js';
import { pullSecretOf, STAND_IN_TOKEN, storedForm } from './token.js';

/** A token that was just stored is the best there is, however short its life. */
const GRACE_MS = RENEW_WITH_MS_LEFT - OVERDUE_WITH_MS_LEFT;

const readTheLog = (installation: string): string =>
  `Read the log of the function ${functionName(installation, 'renew')}, which tries every ten minutes. If it is silent, run \`secretcast doctor\`.`;

const undeployed = (subject: string): Problem => ({
  code: 'SourceMissing',
  subject,
  cause:
    'The secret that holds its token does not exist. Only a deploy makes that, and mints the first token.',
  fix: 'Deploy this config. If the secret was deleted by hand, restore it.',
});

const unminted = (subject: string, installation: string): Problem => ({
  code: 'VersionMissing',
  subject,
  cause: 'No token could be minted yet.',
  fix: readTheLog(installation),
});

const overdue = (subject: string, installation: string, expiresAt: number): Problem => ({
  code: 'RenewalOverdue',
  subject,
  cause: `Its token has not been renewed, and is valid only until ${new Date(expiresAt).toISOString()}.`,
  fix: readTheLog(installation),
});

export const ecrClient = (
  { secretsManager, now }: Pick<Ports, 'secretsManager' | 'now'>,
  { name: installation }: Surroundings,
): SourceClient<EcrSource> => ({
  lagMs: READ_LAG_MS,
  listLagMs: 0,
  hasIdleWrites: false,
  accept: acceptUnlessStale,
  // The stack owns the secret, so its absence is a fault and never a reason to delete a copy.
  async observe({ id, spec }) {
    const read = await secretsManager.describe(tokenSecretName(installation, spec));
    if (read.kind === 'unknown') return read;
    if (read.kind === 'absent' || read.value.deleted) return unknown(undeployed(id));
    const { arn: address, changedAt, stages } = read.value;
    const version = stages['AWSCURRENT'];
    if (version === undefined) return unknown(unminted(id, installation));
    const expiresAt = expiryOf(version);
    const isOverdue = expiresAt - now() < OVERDUE_WITH_MS_LEFT && now() - changedAt > GRACE_MS;
    const warning = isOverdue ? overdue(id, installation, expiresAt) : undefined;
    // A token that is still valid is the best there is, and a copy may have an older one or none.
    return warning && expiresAt <= now()
      ? unknown(warning)
      : found({ id, version, address, changedAt, previous: stages['AWSPREVIOUS'], warning });
  },
  async read({ id }, { address = '', version = '' }) {
    const read = await secretsManager.getValue(address, version);
    return read.kind === 'found' ? refusing(() => pullSecretOf(keysOfValue(id, read.value))) : read;
  },
  standIn: ({ id }) => pullSecretOf(keysOfValue(id, { kind: 'text', bytes: storedForm(STAND_IN_TOKEN) })),
});
