// An API server, with the controllers that matter. cluster-contract.ts holds it to the real one.
import {
  keyOf,
  type LiveSecret,
  type Namespace,
  type ObjectName,
  type ObjectVersion,
  ofKind,
  parseQualifiedName,
  resourceOf,
  type SecretBody,
  type StringMap,
} from '../../../shared/model/kubernetes.js';
import type { SecretQuery, Write } from '../../../shared/model/ports.js';
import type { ProblemCode } from '../../../shared/model/problem.js';
import { Sealed, type SecretData } from '../../../shared/model/sealed.js';
import type { SecretUse } from '../../../shared/model/workloads.js';
import { ModelApps, type ModelWorkload, type WorkloadFields } from './apps.js';
import type { Clock } from './clock.js';
import { ModelResources, type ResourcesListener } from './resources.js';

const ADMIN = 'editor';
const NAMESPACE_CONTROLLER = 'system:serviceaccount:kube-system:namespace-controller';
const NAMESPACE_DELETION_MS = 5000;
const MAX_DATA_BYTES = 1024 * 1024;
const REQUIRED_KEYS: Record<string, string[]> = {
  'kubernetes.io/tls': ['tls.crt', 'tls.key'],
  'kubernetes.io/dockerconfigjson': ['.dockerconfigjson'],
  'kubernetes.io/ssh-auth': ['ssh-privatekey'],
};

const STALE: Write = { kind: 'stale' };

export type Texts = Readonly<Record<string, string>>;
export type SecretFields = Partial<Omit<SecretBody, 'data' | keyof ObjectName>> & { readonly data?: Texts };

export interface SecretChange {
  readonly user: string;
  readonly before: LiveSecret | undefined;
  readonly after: LiveSecret | undefined;
}

/** What the cluster tells the world around it. */
interface ClusterListener {
  isEngine(user: string): boolean;
  audit(event: object): void;
  secretChanged(change: SecretChange): void;
  namespaceChanged(name: string): void;
  readonly resourceChanged: ResourcesListener['changed'];
  workloadChanged(workload: ModelWorkload, before: ModelWorkload | undefined): void;
}

interface ObjectRef extends Partial<ObjectName> {
  readonly apiGroup?: string;
  readonly resource: string;
  readonly subresource?: string;
}

export const seal = (texts: Texts): SecretData =>
  new Map(Object.entries(texts).map(([key, text]) => [key, Sealed.of(text)]));

export const unseal = (data: SecretData): Texts =>
  Object.fromEntries([...data].map(([key, value]) => [key, value.reveal().toString()]));

export function sameData(a: SecretData | undefined, b: SecretData | undefined): boolean {
  if (a === b) return true;
  if (!a || a.size !== b?.size) return false;
  for (const [key, value] of a) if (!value.equals(b.get(key))) return false;
  return true;
}

export function includesAll(actual: StringMap, wanted: StringMap | undefined): boolean {
  for (const key in wanted) if (actual[key] !== wanted[key]) return false;
  return true;
}

const sameMap = (a: StringMap, b: StringMap): boolean => includesAll(a, b) && includesAll(b, a);

const sameBody = (a: SecretBody, b: SecretBody): boolean =>
  sameData(a.data, b.data) &&
  a.immutable === b.immutable &&
  sameMap(a.labels, b.labels) &&
  sameMap(a.annotations, b.annotations) &&
  a.finalizers.join() === b.finalizers.join() &&
  JSON.stringify(a.ownerReferences) === JSON.stringify(b.ownerReferences);

/** A whole Secret from `NAMESPACE/NAME` and the fields that differ from `base`. */
export function secretBody(key: string, fields: SecretFields, base?: SecretBody): SecretBody {
  const [namespace = '', name = ''] = key.split('/');
  const object = parseQualifiedName(name);
  return {
    namespace,
    ...object,
    type: (object.objectKind ? undefined : (fields.type ?? base?.type)) ?? 'Opaque',
    data: fields.data ? seal(fields.data) : (base?.data ?? new Map()),
    immutable: fields.immutable ?? base?.immutable ?? false,
    labels: fields.labels ?? base?.labels ?? {},
    annotations: fields.annotations ?? base?.annotations ?? {},
    ownerReferences: fields.ownerReferences ?? base?.ownerReferences ?? [],
    finalizers: fields.finalizers ?? base?.finalizers ?? [],
  };
}

function isValid({ type, data, labels }: SecretBody): boolean {
  let bytes = 0;
  for (const value of data.values()) bytes += value.byteLength;
  for (const key in labels) if (labels[key]!.length > 63) return false;
  return bytes <= MAX_DATA_BYTES && (REQUIRED_KEYS[type]?.every((key) => data.has(key)) ?? true);
}

const isAt = (object: ObjectVersion, read: ObjectVersion): boolean =>
  object.uid === read.uid && object.resourceVersion === read.resourceVersion;

const done = ({ uid, resourceVersion }: ObjectVersion): Write & { kind: 'done' } => ({
  kind: 'done',
  version: { uid, resourceVersion },
});

export class ModelCluster {
  readonly namespaces = new Map<string, Namespace>();
  /** By `keyOf`, so ConfigMaps are here too. Stored objects never change, so any list of them is a snapshot. */
  readonly secrets = new Map<string, LiveSecret>();
  readonly apps: ModelApps;
  readonly resources: ModelResources;
  /** While set, an admission policy refuses every new Secret of the engine's. */
  deniesCreatesSince: number | undefined;
  /** A mutating admission webhook. It sees each create and update of a Secret, before validation. */
  webhook: ((body: SecretBody) => SecretBody) | undefined;
  /** By how much the times of its pods and of its last writes are ahead of Lambda's clock. */
  skewMs = 0;
  /** For how long after its write a version can be read. Then it is compacted. */
  historyMs = 300_000;
  /** By `NAMESPACE/NAME`, oldest first. */
  readonly #versions = new Map<string, { revision: number; at: number; secret: LiveSecret | undefined }[]>();
  #revision = 100;
  identity = { uid: 'cluster-0', createdAt: 0 };

  constructor(
    readonly name: string,
    private readonly clock: Clock,
    private readonly listener: ClusterListener,
  ) {
    this.resources = new ModelResources(name, clock, {
      audit: (verb, objectRef) => this.#audit(ADMIN, verb, objectRef),
      changed: listener.resourceChanged,
    });
    this.apps = new ModelApps(clock, {
      name,
      second: () => this.#second() + this.skewMs,
      nextRevision: () => ++this.#revision,
      dataOf: (key) => this.secrets.get(key)?.data,
      workloadChanged: (after, before) => listener.workloadChanged(after, before),
    });
  }

  // What people and controllers do.

  putNamespace(name: string, labels: StringMap = {}): void {
    const before = this.namespaces.get(name);
    this.namespaces.set(name, { name, labels, terminating: before?.terminating ?? false });
    this.listener.namespaceChanged(name);
    this.#audit(ADMIN, before ? 'update' : 'create', {
      resource: 'namespaces',
      namespace: before && name,
      name,
    });
  }

  /** It is terminating for some seconds, and for as long as a finalizer holds one of its Secrets. */
  deleteNamespace(name: string): void {
    const before = this.namespaces.get(name);
    if (!before || before.terminating) return;
    this.namespaces.set(name, { ...before, terminating: true });
    this.listener.namespaceChanged(name);
    this.#audit(ADMIN, 'delete', { resource: 'namespaces', namespace: name, name });
    this.clock.after(NAMESPACE_DELETION_MS, () => {
      if (!this.namespaces.get(name)?.terminating) return;
      for (const [key, { namespace }] of this.resources.items)
        if (namespace === name) this.resources.delete(key);
      for (const secret of this.#objectsIn(name)) this.#remove(secret, NAMESPACE_CONTROLLER);
      this.apps.clear(name);
      this.#audit(NAMESPACE_CONTROLLER, 'deletecollection', { resource: 'secrets', namespace: name });
      this.#finalizeNamespace(name);
    });
  }

  /** A new cluster under the old name. It has the same namespaces, and nothing in them. */
  rebuild(): void {
    this.identity = { uid: `cluster-${++this.#revision}`, createdAt: this.clock.now };
    this.resources.wipe();
    this.apps.clear();
    for (const secret of this.#objectsIn()) this.#remove({ ...secret, finalizers: [] }, ADMIN);
    const namespaces = [...this.namespaces.values()];
    this.namespaces.clear();
    for (const { name, labels } of namespaces) this.putNamespace(name, labels);
  }

  /** Creates `NAMESPACE/NAME`, or changes the given fields of it. */
  putSecret(key: string, fields: SecretFields, user = ADMIN): Write {
    const before = this.secrets.get(key);
    const body = secretBody(key, fields, before);
    return before ? this.update(body, before, user) : this.create(body, user);
  }

  deleteSecret(key: string, user = ADMIN): void {
    const before = this.secrets.get(key);
    if (before) this.delete(before, user);
  }

  /** The Secret's data as text. */
  read(key: string): Texts | undefined {
    const secret = this.secrets.get(key);
    return secret && unseal(secret.data);
  }

  /** A Deployment with one pod, which is available at once. */
  addWorkload(key: string, uses: readonly (string | SecretUse)[], fields?: WorkloadFields): void {
    this.apps.addWorkload(key, uses, fields);
  }

  setPodsStart(podsStart: boolean): void {
    this.apps.setPodsStart(podsStart);
  }

  get workloads(): Map<string, ModelWorkload> {
    return this.apps.workloads;
  }

  // The API.

  list({ objectKind, namespace, name, labels }: SecretQuery): LiveSecret[] {
    const keys: string[] = [];
    for (const [key, secret] of this.secrets) {
      const isThere =
        secret.objectKind === objectKind && (namespace ?? secret.namespace) === secret.namespace;
      if (isThere && (name ?? secret.name) === secret.name && includesAll(secret.labels, labels))
        keys.push(key);
    }
    return keys.sort().map((key) => this.secrets.get(key)!);
  }

  getAt(name: ObjectName, resourceVersion: string): LiveSecret | undefined {
    const asked = Number(resourceVersion);
    const version = this.#versions.get(keyOf(name))?.findLast(({ revision }) => revision <= asked);
    const isKept = version && asked <= this.#revision && this.clock.now - version.at < this.historyMs;
    return isKept ? version.secret : undefined;
  }

  create(sent: SecretBody, user: string, { dryRun = false, byName = false } = {}): Write {
    const body = this.webhook?.(sent) ?? sent;
    if (byName && this.secrets.has(keyOf(body))) return STALE;
    if (this.namespaces.get(body.namespace)?.terminating ?? true) return { kind: 'namespaceGone' };
    if (!isValid(body)) return this.#rejected(body);
    if (this.deniesCreatesSince !== undefined && user !== ADMIN)
      return this.#rejected(body, 'AdmissionDenied');
    if (this.secrets.has(keyOf(body))) return STALE;
    const uid = `uid-${this.name}-${this.#revision}`;
    if (dryRun) return done({ uid, resourceVersion: '' });
    const written = this.#store(body, uid, false, user);
    this.#audit(user, 'create', { resource: resourceOf(body), namespace: body.namespace, name: body.name });
    return done(written);
  }

  update(sent: SecretBody, read: ObjectVersion, user: string, echo = false): Write {
    const body = this.webhook?.(sent) ?? sent;
    const before = this.secrets.get(keyOf(body));
    if (!before || !isAt(before, read)) return STALE;
    const thaws = before.immutable && !(body.immutable && sameData(before.data, body.data));
    if (body.type !== before.type || thaws || !isValid(body)) return this.#rejected(body);
    let written = before;
    if (before.terminating && body.finalizers.length === 0) {
      this.#remove({ ...before, finalizers: [] }, user);
    } else if (!sameBody(before, body)) {
      written = this.#store(body, before.uid, before.terminating, user);
    }
    this.#audit(user, 'update', { resource: resourceOf(body), namespace: body.namespace, name: body.name });
    return echo ? { ...done(written), stored: written.data } : done(written);
  }

  delete(read: ObjectName & ObjectVersion, user: string): Write {
    const before = this.secrets.get(keyOf(read));
    if (!before || !isAt(before, read)) return STALE;
    this.#remove(before, user);
    this.#audit(user, 'delete', { resource: resourceOf(read), namespace: read.namespace, name: read.name });
    return done(before);
  }

  #objectsIn(namespace?: string): LiveSecret[] {
    return [...this.list({ namespace }), ...this.list({ objectKind: 'ConfigMap', namespace })];
  }

  #store(body: SecretBody, uid: string, terminating: boolean, user: string): LiveSecret {
    const { namespace, name, type, data, immutable, labels, annotations, ownerReferences, finalizers } = body;
    const before = this.secrets.get(keyOf(body));
    const resourceVersion = String(++this.#revision);
    const changedAt = this.#second();
    const changedBy = this.listener.isEngine(user) ? before?.changedBy : user;
    const createdAt = before?.createdAt ?? changedAt + this.skewMs;
    const writtenAt = this.listener.isEngine(user) ? changedAt + this.skewMs : before?.writtenAt;
    // prettier-ignore
    const after = {
      namespace, name, type, data, immutable, labels, annotations, ownerReferences, finalizers,
      ...ofKind(body.objectKind), uid, resourceVersion, terminating, createdAt, changedAt,
      ...(writtenAt !== undefined && { writtenAt }), ...(changedBy !== undefined && { changedBy }),
    };
    this.secrets.set(keyOf(body), after);
    this.#remember(keyOf(body), after);
    this.listener.secretChanged({ user, before, after });
    if (!before) this.apps.secretCreated(namespace);
    return after;
  }

  #remove(secret: LiveSecret, user: string): void {
    if (secret.finalizers.length > 0) {
      if (!secret.terminating) this.#store(secret, secret.uid, true, user);
      return;
    }
    this.secrets.delete(keyOf(secret));
    this.#revision++;
    this.#remember(keyOf(secret), undefined);
    this.listener.secretChanged({ user, before: secret, after: undefined });
  }

  #remember(key: string, secret: LiveSecret | undefined): void {
    if (!this.#versions.has(key)) this.#versions.set(key, []);
    this.#versions.get(key)!.push({ revision: this.#revision, at: this.clock.now, secret });
  }

  #finalizeNamespace(name: string): void {
    if (!this.namespaces.get(name)?.terminating) return;
    if (this.#objectsIn(name).length > 0) {
      return this.clock.after(10 * NAMESPACE_DELETION_MS, () => this.#finalizeNamespace(name));
    }
    this.namespaces.delete(name);
    this.listener.namespaceChanged(name);
    this.#audit(NAMESPACE_CONTROLLER, 'update', {
      resource: 'namespaces',
      namespace: name,
      name,
      subresource: 'finalize',
    });
  }

  /** Kubernetes keeps object times in whole seconds. */
  #second(): number {
    return this.clock.now - (this.clock.now % 1000);
  }

  #rejected(body: SecretBody, code: ProblemCode = 'Rejected'): Write {
    const subject = `${this.name}/${keyOf(body)}`;
    const cause = 'The API server refused the Secret.';
    return { kind: 'failed', problem: { code, subject, cause, fix: 'Correct the Secret.' } };
  }

  #audit(user: string, verb: string, objectRef: ObjectRef): void {
    const { apiGroup, resource, namespace, name, subresource } = objectRef;
    const root = apiGroup ? `apis/${apiGroup}/v1` : 'api/v1';
    const scope = namespace && resource !== 'namespaces' && `namespaces/${namespace}`;
    this.listener.audit({
      level: 'Metadata',
      auditID: `audit-${this.#revision}`,
      stage: 'ResponseComplete',
      requestURI: `/${[root, scope, resource, verb !== 'create' && name, subresource].filter(Boolean).join('/')}`,
      verb,
      user: { username: user },
      objectRef,
      responseStatus: { code: verb === 'create' ? 201 : 200 },
      stageTimestamp: new Date(this.clock.now).toISOString(),
    });
  }
}
