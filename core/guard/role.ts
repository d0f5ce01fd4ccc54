/*
 * A Role marks a workload as guarded: it grants the workload's controller a verb that only the
 * guard's admission policies ask about. The Role also stores the hold. So nothing depends on the
 * workload's own metadata, which an operator may overwrite.
 */
import { KEYS } from '../api/keys.js';
import { KINDS, type Target } from '../api/target.js';
import type { KubeObject, ObservedWorkload, Role, Workload } from '../objects/objects.js';
import { path } from '../objects/paths.js';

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

export function wasLifted(role: Role | undefined): boolean {
  return role?.metadata.annotations?.[KEYS.lifted] !== undefined;
}

/** False for a Role that is left over from an earlier workload of the same name. */
export function belongsTo(object: KubeObject, workload: KubeObject): boolean {
  const [owner] = object.metadata.ownerReferences ?? [];
  return owner === undefined || owner.uid === workload.metadata.uid;
}

export function hasHold({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[KEYS.hold] !== undefined;
}

/**
 * The Role, if it guards the workload. A hold in the workload's own annotation comes before a guard,
 * unless the guard has a hold too.
 */
export function guardOf(workload: Workload, role: Role | undefined): Role | undefined {
  const isGuarded =
    isInForce(role) && belongsTo(role, workload) && (hasHold(role) || !hasHold(workload));
  return isGuarded ? role : undefined;
}

/** The workload's guard, if it is this installation's. */
export function ownGuardOf({ guard }: ObservedWorkload, installation: string): Role | undefined {
  return guard && installationOf(guard) === installation ? guard : undefined;
}

/** Whether a command made this Role or RoleBinding, for the length of its own hold. */
export function isTemporary(object: KubeObject | undefined): boolean {
  return object?.metadata.annotations?.[KEYS.temporary] !== undefined;
}
