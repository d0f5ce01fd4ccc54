import { Refusal } from '../core/api/refusal.js';
import type { Target } from '../core/api/target.js';
import { GUARD_GROUP } from '../core/guard/role.js';
import { adapterFor } from '../core/kinds/index.js';
import { type Resource, groupOf, path } from '../core/objects/paths.js';
import type { Kube } from './client.js';

export interface Right {
  verb: string;
  resource: Resource;
  sub?: string;
  namespace?: string;
}

/** A right that is revoked this soon could as well be revoked just after the check. */
const REMEMBER_ALLOWED_MS = 10_000;
const reviews = new WeakMap<Kube, Map<string, Promise<boolean>>>();

/** Rollouts that start together share one review of each right. A denial is never remembered. */
function isAllowed(kube: Kube, attributes: object): Promise<boolean> {
  const known = reviews.get(kube) ?? new Map<string, Promise<boolean>>();
  reviews.set(kube, known);
  const key = JSON.stringify(attributes);
  const earlier = known.get(key);
  if (earlier) return earlier;
  const answer = review(kube, attributes);
  known.set(key, answer);
  const forget = (): boolean => known.delete(key);
  answer.then(
    (allowed) => (allowed ? setTimeout(forget, REMEMBER_ALLOWED_MS).unref() : forget()),
    forget,
  );
  return answer;
}

async function review(kube: Kube, resourceAttributes: object): Promise<boolean> {
  const { status } = await kube.create<{ status: { allowed: boolean } }>(
    path('selfsubjectaccessreviews'),
    { spec: { resourceAttributes } },
  );
  return status.allowed;
}

/**
 * RBAC cannot grant a dry run alone. So the chart grants `create`, says with the verb `dry-run` that
 * its admission policy denies real pods, and lifts that limit with the verb `run`.
 */
async function mayOnlyDryRunPods(kube: Kube, namespace: string | undefined): Promise<boolean> {
  const has = (verb: string): Promise<boolean> =>
    isAllowed(kube, { verb, group: GUARD_GROUP, resource: 'pods', namespace });
  return (await has('dry-run')) && !(await has('run'));
}

/** Names the right, if the worker lacks it. */
async function lackOf(kube: Kube, right: Right): Promise<string | undefined> {
  const { verb, resource, sub, namespace } = right;
  const name = `${verb} ${resource}${sub ? `/${sub}` : ''}${namespace ? ` in ${namespace}` : ''}`;
  const attributes = { verb, group: groupOf(resource), resource, subresource: sub, namespace };
  if (!(await isAllowed(kube, attributes))) return name;
  const createsPods = verb === 'create' && resource === 'pods' && !sub;
  return createsPods && (await mayOnlyDryRunPods(kube, namespace))
    ? `${name}, other than as a dry run (the chart's rights.createPods)`
    : undefined;
}

export async function hasRights(kube: Kube, rights: Right[]): Promise<boolean> {
  return (await Promise.all(rights.map((right) => lackOf(kube, right)))).every((lack) => !lack);
}

/** Finds a missing right before the first write, rather than half way. */
export async function requireRights(kube: Kube, rights: Right[]): Promise<void> {
  const missing = (await Promise.all(rights.map((right) => lackOf(kube, right)))).filter(Boolean);
  if (missing.length > 0) throw new Refusal(`The worker lacks the right to ${missing.join('; ')}.`);
}

/** The rights that a workload's informer needs. */
export function readRights({ kind, namespace }: Target): Right[] {
  const { resource, revisionResource } = adapterFor(kind);
  const watched: Resource[] = [resource, revisionResource, 'pods', 'poddisruptionbudgets'];
  return [
    ...watched.map((each) => ({ verb: 'watch', resource: each, namespace })),
    { verb: 'watch', resource: 'nodes' },
  ];
}

export interface FeaturesUsed {
  budgets: boolean;
  gates: boolean;
  resizes: boolean;
  exec: boolean;
  prePull: boolean;
  claims: boolean;
  group: boolean;
  guard: boolean;
}

export function writeRights({ kind, namespace }: Target, uses: Partial<FeaturesUsed>): Right[] {
  const { resource, revisionResource, podOwner } = adapterFor(kind);
  const needs: [unknown, string[], Resource, string?][] = [
    [true, ['patch'], resource],
    [true, ['patch', 'delete'], 'pods'],
    [true, ['create'], 'pods', 'eviction'],
    [podOwner, ['create', 'patch', 'delete'], revisionResource],
    [uses.budgets, ['patch'], 'poddisruptionbudgets', 'status'],
    [uses.gates, ['patch'], 'pods', 'status'],
    [uses.resizes, ['patch'], 'pods', 'resize'],
    [uses.exec, ['get', 'create'], 'pods', 'exec'],
    [uses.prePull, ['create'], 'pods'],
    [uses.claims, ['delete'], 'persistentvolumeclaims'],
    [uses.guard, ['watch', 'patch'], 'roles'],
    [uses.group, ['watch', 'create', 'patch'], 'leases'],
  ];
  return needs.flatMap(([used, verbs, each, sub]) =>
    used ? verbs.map((verb) => ({ verb, resource: each, sub, namespace })) : [],
  );
}
