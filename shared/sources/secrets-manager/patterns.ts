// What EventBridge filters before a function runs. events.ts uses the same lists, and checks again.
import type { EventPattern } from '../kind.js';

export const SECRETS_MANAGER_SOURCE = 'aws.secretsmanager';

export const DETAIL_TYPE = {
  label: 'Secret Label Updated',
  call: 'AWS API Call via CloudTrail',
  service: 'AWS Service Event via CloudTrail',
} as const;

export const SECRET_CALLS = [
  'CreateSecret',
  'PutSecretValue',
  'UpdateSecret',
  'UpdateSecretVersionStage',
  'DeleteSecret',
  'RestoreSecret',
  'TagResource',
  'UntagResource',
] as const;

export const ROTATION_EVENTS = ['RotationSucceeded', 'RotationFailed'] as const;

/** One EventBridge rule each. */
export const SECRET_EVENT_PATTERNS: Readonly<Record<'Labels' | 'Calls' | 'Rotations', EventPattern>> = {
  Labels: { source: [SECRETS_MANAGER_SOURCE], detailType: [DETAIL_TYPE.label] },
  Calls: {
    source: [SECRETS_MANAGER_SOURCE],
    detailType: [DETAIL_TYPE.call],
    detail: { eventName: [...SECRET_CALLS], errorCode: [{ exists: false }] },
  },
  Rotations: {
    source: [SECRETS_MANAGER_SOURCE],
    detailType: [DETAIL_TYPE.service],
    detail: { eventName: [...ROTATION_EVENTS] },
  },
};
