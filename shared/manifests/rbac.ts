// The worker's rights in a cluster: one ClusterRole, and with named access a Role in each namespace that is spelled out.
import type { RbacV1Subject, V1PolicyRule, V1Role, V1RoleBinding } from '@kubernetes/client-node';
import { copyScopes, hasNamedAccess, restartScopes, sourceScopes } from '../config/access.js';
import type { Config } from '../config/schema.js';
import type { ClusterConfig } from '../model/cluster.js';
import { groupsOf } from '../model/groups.js';
import {
  AUDIT_PROBE,
  eksIdentity,
  SERVICE_ACCOUNT_NAMESPACE,
  serviceAccountName,
  TRIAL_NAME,
} from '../model/installation.js';
import { ADMISSION, type ObjectKind, resourceOf, type Right } from '../model/kubernetes.js';
import { MARK_PREFIX } from '../model/marks.js';
import { type AccessScope, coverageOf, widestScopes } from '../model/scope.js';
import { CRD, CRD_NAME } from '../model/tenants.js';
import { targetKindOf } from '../model/unit.js';
import { APPS_RESOURCES, ROLLOUTS } from '../model/workloads.js';
import { POLICY_SUBJECTS, policyName } from './policy.js';

export const RBAC_GROUP = 'rbac.authorization.k8s.io';

/** On each Role and RoleBinding, so that those which a config no longer needs can be found and deleted. */
const ROLE_LABEL = `${MARK_PREFIX}rights`;

interface Rule {
  readonly group: string;
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
  readonly scopes: readonly AccessScope[];
}

const EVERYWHERE: readonly AccessScope[] = [{}];

/** A watch shows no more than a list does. */
const listVerbs = ({ watch }: ClusterConfig): string[] => (watch ? ['list', 'watch'] : ['list']);

/** Each scope gets the first of these sets of verbs that it needs, which has all those that it needs of the later ones. */
function objectRules(config: Config, cluster: ClusterConfig, objectKind: ObjectKind): Rule[] {
  const copies = copyScopes(config, cluster);
  const scopesOf = (isMerged: boolean): AccessScope[] =>
    copies.flatMap(({ kind, ...scope }) => (kind === targetKindOf(objectKind, isMerged) ? scope : []));
  const read = ['get', ...listVerbs(cluster)];
  // A right on one name lets it be created only by an apply.
  const create = hasNamedAccess(config, cluster) ? ['create', 'patch'] : ['create'];
  const trials = scopesOf(false).map((scope) => ({ ...scope, name: TRIAL_NAME }));
  const needs = [
    { verbs: [...read, ...create, 'update', 'delete'], scopes: scopesOf(false) },
    { verbs: create, scopes: trials },
    { verbs: [...read, 'update'], scopes: scopesOf(true) },
    { verbs: read, scopes: sourceScopes(config, cluster, objectKind) },
    { verbs: ['get'], scopes: objectKind ? [] : [{ name: AUDIT_PROBE.name }] },
  ];
  return needs.map(({ verbs, scopes }, index) => {
    const isGranted = coverageOf(needs.slice(0, index).flatMap((it) => it.scopes));
    const resources = [resourceOf({ objectKind })];
    return { group: '', resources, verbs, scopes: widestScopes(scopes).filter((it) => !isGranted(it)) };
  });
}

function rulesOf(config: Config, cluster: ClusterConfig): Rule[] {
  const restarts = restartScopes(config, cluster);
  return [
    { group: '', resources: ['namespaces'], verbs: listVerbs(cluster), scopes: EVERYWHERE },
    ...objectRules(config, cluster, undefined),
    ...objectRules(config, cluster, 'ConfigMap'),
    { group: CRD.group, resources: [CRD.plural], verbs: ['get', ...listVerbs(cluster)], scopes: EVERYWHERE },
    { group: CRD.group, resources: [`${CRD.plural}/status`], verbs: ['patch'], scopes: EVERYWHERE },
    {
      group: 'apiextensions.k8s.io',
      resources: ['customresourcedefinitions'],
      verbs: ['get'],
      scopes: [{ name: CRD_NAME }],
    },
    {
      group: ADMISSION.group,
      resources: Object.values(ADMISSION.resources),
      verbs: ['get'],
      scopes: POLICY_SUBJECTS.map((subject) => ({ name: policyName(config.name, subject) })),
    },
    { group: 'apps', resources: Object.values(APPS_RESOURCES), verbs: ['list', 'patch'], scopes: restarts },
    { group: ROLLOUTS.group, resources: [ROLLOUTS.plural], verbs: ['list', 'patch'], scopes: restarts },
    { group: '', resources: ['pods'], verbs: ['list'], scopes: restarts },
  ];
}

/** The rights that show whether the manifests are applied: each verb of a rule once, and one verb for each other scope. */
export const workerRights = (config: Config, cluster: ClusterConfig): Right[] =>
  rulesOf(config, cluster).flatMap(({ group, resources, verbs, scopes }) =>
    scopes.flatMap((scope, index) =>
      resources.flatMap((resource) =>
        (index === 0 ? verbs : verbs.slice(-1)).map((verb) => ({ verb, group, resource, ...scope })),
      ),
    ),
  );

/** By namespace, which is undefined for the ClusterRole. */
function rolesOf(rules: readonly Rule[]): [namespace: string | undefined, rules: V1PolicyRule[]][] {
  const entries = rules.flatMap(({ group, resources, verbs, scopes }) =>
    groupsOf(scopes, ({ namespace }) => namespace).map((same) => {
      const names = same.flatMap(({ name }) => name ?? []);
      const rule: V1PolicyRule = {
        apiGroups: [group],
        resources: [...resources],
        ...(names.length > 0 && { resourceNames: names }),
        verbs: [...verbs],
      };
      return { namespace: same[0].namespace, rule };
    }),
  );
  return groupsOf(entries, ({ namespace }) => namespace).map((same) => [
    same[0].namespace,
    same.map(({ rule }) => rule),
  ]);
}

export function rbacManifests(config: Config, cluster: ClusterConfig): (V1Role | V1RoleBinding)[] {
  const name = serviceAccountName(config.name);
  const apiVersion = `${RBAC_GROUP}/v1`;
  const subject: RbacV1Subject = cluster.eks
    ? { apiGroup: RBAC_GROUP, kind: 'Group', name: eksIdentity(config.name) }
    : { kind: 'ServiceAccount', name, namespace: SERVICE_ACCOUNT_NAMESPACE };
  return rolesOf(rulesOf(config, cluster)).flatMap(([namespace, rules]): [V1Role, V1RoleBinding] => {
    const kind = namespace === undefined ? 'ClusterRole' : 'Role';
    const metadata = {
      name,
      ...(namespace !== undefined && { namespace, labels: { [ROLE_LABEL]: config.name } }),
    };
    return [
      { apiVersion, kind, metadata, rules },
      {
        apiVersion,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind, name },
        subjects: [subject],
      },
    ];
  });
}
