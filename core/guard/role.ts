/*
 * A Role marks a workload as guarded: it grants the workload's controller a verb that only the
 * guard's admission policies ask about. The Role also stores the hold. So nothing depends on the
 * workload's own metadata, which an operator may overwrite.
 */
import { KINDS, type Target } from '../api/target.js';
import type { Attachments, KubeObject, Role, Workload } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import { KEYS } from '../stored/keys.js';

export const DEFAULT_INSTALLATION = 'stayput';
export const GUARD_GROUP = 'stayput.dev';
export const ROLE_PREFIX = 'stayput-guard-';

/** `guard`: the controller may not replace pods. `hold`: nor may it report a rollout as finished. */
export type GuardVerb = 'guard' | 'hold';

/** The name of the Role, and of its RoleBinding. */
export function guardName({ kind, name }: Pick<Target, 'kind' | 'name'>): string {
  return `${ROLE_PREFIX}${kind.toLowerCase()}-${name}`;
}

export function guardPath(target: Target, resource: 'roles' | 'rolebindings' = 'roles'): string {
  return path(resource, target.namespace, guardName(target));
}

/** The workload that a Role or RoleBinding of this name is for. */
export function guardedBy({ metadata: { name, namespace = '' } }: KubeObject): Target | undefined {
  const prefixOf = (kind: Target['kind']): string => guardName({ kind, name: '' });
  const kind = KINDS.find((each) => name.startsWith(prefixOf(each)));
  return kind && { kind, namespace, name: name.slice(prefixOf(kind).length) };
}

export function installationOf({ metadata }: KubeObject): string | undefined {
  return metadata.labels?.[KEYS.guard];
}

/** A lifted guard keeps its Role, with no rules, until the workload's own update has finished. */
export function isInForce(role: Role | undefined): role is Role {
  return role?.rules?.some(({ verbs }) => verbs.includes('guard')) === true;
}

/** False for a Role that is left over from an earlier workload of the same name. */
export function belongsTo(object: KubeObject, workload: KubeObject): boolean {
  const [owner] = object.metadata.ownerReferences ?? [];
  return owner === undefined || owner.uid === workload.metadata.uid;
}

export function hasHold({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[KEYS.hold] !== undefined;
}

// What is derived from a workload is cached by object, so the same inputs must give the same one.
const attachedCache = new WeakMap<Workload, Workload>();

/**
 * The workload with what other objects say about it. A hold in its own annotation comes before a
 * guard, unless the guard has a hold too.
 */
export function attach<W extends Workload>(workload: W, attachments: Attachments): W {
  const { guard: role, policies = [], policyQueues } = attachments;
  const isGuarded =
    isInForce(role) && belongsTo(role, workload) && (hasHold(role) || !hasHold(workload));
  const guard = isGuarded ? role : undefined;
  const known = attachedCache.get(workload);
  const before = known?.attached;
  const isSame =
    before?.policies?.length === policies.length &&
    before.policies.every((policy, index) => policy === policies[index]) &&
    before.guard === guard &&
    before.policyQueues === policyQueues;
  if (isSame) return known as W;
  const result = { ...workload, attached: { guard, policies, policyQueues } };
  attachedCache.set(workload, result);
  return result;
}

export function guardOf({ attached }: Workload): Role | undefined {
  return attached?.guard;
}

/** The workload's guard, if it is this installation's. */
export function ownGuardOf(workload: Workload, installation: string): Role | undefined {
  const guard = guardOf(workload);
  return guard && installationOf(guard) === installation ? guard : undefined;
}
