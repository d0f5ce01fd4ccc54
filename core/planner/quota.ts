import { requestOf } from '../objects/node-fit.js';
import type { Container, KubeObject, PodSpec } from '../objects/objects.js';
import { merged, quantity } from '../objects/resources.js';
import { containerNamed } from '../objects/template.js';
import type { QuotaShortfall } from '../reasons/quota.js';
import type { Method } from '../update/method.js';
import type { PlannerInput } from './planner-input.js';
import type { OutdatedSlot } from './slot-state.js';

export interface ResourceQuota extends KubeObject {
  spec?: { scopes?: string[]; scopeSelector?: { matchExpressions?: ScopeRule[] } };
  status?: { hard?: Record<string, string>; used?: Record<string, string> };
}

interface ScopeRule {
  scopeName: string;
  operator: string;
  values?: string[];
}

export interface Replacement {
  name: string;
  before: PodSpec;
  after: PodSpec;
  /** A new pod must fit as a whole. A resize is checked only for what it raises. */
  recreated: boolean;
}

/** A pod as it is and as it will be, for what a quota counts. */
export function replacementsOf(input: PlannerInput, outdated: OutdatedSlot[]): Replacement[] {
  return outdated.flatMap(({ slot, method }) => {
    if (!slot.pod || method.kind === 'None') return [];
    const before = slot.pod.spec;
    const after = specAfter(input, before, method, slot.runs);
    return [{ name: slot.name, before, after, recreated: method.kind === 'Recreate' }];
  });
}

function specAfter(
  { target, templates }: PlannerInput,
  pod: PodSpec,
  method: Method,
  runs = '',
): PodSpec {
  const { template, admitted } = target;
  const resize = (
    list: Container[] = [],
    to: (container: Container) => Container['resources'],
  ): Container[] =>
    list.map((container) => ({ ...container, resources: to(container) ?? container.resources }));
  const after = (list: 'containers' | 'initContainers'): Container[] => {
    if (method.kind === 'InPlace') {
      return resize(pod[list], (c) => merged(c.resources, method.edit.resources[c.name]));
    }
    const old = templates.get(runs)?.spec;
    // The containers that admission injected into this pod will be injected into its replacement
    // too.
    const injected = (pod[list] ?? []).filter(({ name }) => old && !containerNamed(old, name));
    const own = resize(template.spec?.[list], ({ name }) => admitted[name]?.resources);
    return [...own, ...injected.filter(({ name }) => !containerNamed(template.spec, name))];
  };
  const { priorityClassName } = template.spec ?? {};
  return {
    ...pod,
    priorityClassName,
    containers: after('containers'),
    initContainers: after('initContainers'),
  };
}

/** Why a ResourceQuota would refuse one of these updates, made one after another. */
export function quotaShortfall(
  quotas: ResourceQuota[],
  replacements: Replacement[],
): QuotaShortfall | undefined {
  for (const quota of quotas) {
    for (const [resource, limit] of Object.entries(quota.status?.hard ?? {})) {
      let used = quantity(quota.status?.used?.[resource]);
      for (const { name, before, after, recreated } of replacements) {
        if (!covers(quota, after)) continue;
        const [old, next] = [usageOf(before, resource), usageOf(after, resource)];
        used += next - old;
        // Sums of millicores are not exact in binary.
        if (used > quantity(limit) + 1e-6 && next > (recreated ? 0 : old)) {
          return { quota: quota.metadata.name, resource, limit, pod: name, needed: used };
        }
      }
    }
  }
  return undefined;
}

/**
 * Whether the quota applies to the pod. False for an unknown scope, so that a guess never stops a
 * rollout.
 */
function covers({ spec }: ResourceQuota, pod: PodSpec): boolean {
  const named = (spec?.scopes ?? []).map((scopeName) => ({ scopeName, operator: 'Exists' }));
  return [...named, ...(spec?.scopeSelector?.matchExpressions ?? [])].every(
    ({ scopeName, operator, values }: ScopeRule) =>
      scopeName === 'NotTerminating' ||
      (scopeName === 'NotBestEffort' && requestOf(pod, 'cpu') + requestOf(pod, 'memory') > 0) ||
      (scopeName === 'PriorityClass' &&
        operator === 'In' &&
        values?.includes(pod.priorityClassName ?? '')),
  );
}

function usageOf(pod: PodSpec, resource: string): number {
  if (resource === 'count/pods') return 1;
  if (!resource.startsWith('limits.')) return requestOf(pod, resource.replace(/^requests\./, ''));
  const limitsOf = (containers: Container[] = []): Container[] =>
    containers.map((each) => ({ ...each, resources: { limits: each.resources?.limits } }));
  const limits = {
    containers: limitsOf(pod.containers),
    initContainers: limitsOf(pod.initContainers),
  };
  return requestOf(limits, resource.slice('limits.'.length));
}
