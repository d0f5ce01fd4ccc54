import { Refusal } from '../api/refusal.js';
import { type Kind, SHORT_NAMES } from '../api/target.js';
import { listOf, shorten } from '../api/text.js';
import type { PolicyStatus, RolloutPolicy, Workload } from '../objects/objects.js';
import { describeTie, layerOfPolicy, policiesSelecting, readManaged, tiedWith } from './managed.js';

const MOST_LISTED = 200;
const LONGEST_MESSAGE = 1000;

/** One namespace, as a worker sees it. */
export interface PolicyScope {
  policies: RolloutPolicy[];
  workloads: { kind: Kind; workload: Workload }[];
  policyQueues: string[];
  /** Whether an admission policy checks who writes policies. */
  count: boolean;
  now: number;
}

interface Verdict {
  reason: 'Valid' | 'InvalidOptions' | 'SamePriority' | 'NotCounted';
  message: string;
}

interface Selected {
  name: string;
  workload: Workload;
  /** Every policy that selects it. */
  policies: RolloutPolicy[];
}

/** The status that each of a namespace's policies should have. */
export function policyStatusesOf(scope: PolicyScope): Map<RolloutPolicy, PolicyStatus> {
  const all = scope.workloads
    .map(({ kind, workload }) => ({
      name: `${SHORT_NAMES[kind]}/${workload.metadata.name}`,
      workload,
      policies: policiesSelecting(workload, scope.policies),
    }))
    .sort((a, b) => a.name.localeCompare(b.name, 'en'));
  return new Map(
    scope.policies.map((policy) => {
      const selected = all.filter(({ policies }) => policies.includes(policy));
      return [policy, statusOf(policy, selected, scope)];
    }),
  );
}

function statusOf(policy: RolloutPolicy, selected: Selected[], scope: PolicyScope): PolicyStatus {
  const { reason, message } = verdictOn(policy, selected, scope);
  const status = reason === 'Valid' ? 'True' : 'False';
  const before = policy.status?.conditions?.find(({ type }) => type === 'Valid');
  const condition = {
    type: 'Valid',
    status,
    reason,
    message: shorten(message, LONGEST_MESSAGE),
    observedGeneration: policy.metadata.generation,
    lastTransitionTime:
      before?.status === status ? before.lastTransitionTime : new Date(scope.now).toISOString(),
  };
  const workloads = selected.slice(0, MOST_LISTED).map(({ name }) => name);
  return { selected: selected.length, workloads, conditions: [condition] };
}

function verdictOn(policy: RolloutPolicy, selected: Selected[], scope: PolicyScope): Verdict {
  const { policyQueues } = scope;
  try {
    layerOfPolicy(policy, policyQueues);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { reason: 'InvalidOptions', message: error.message };
  }
  if (!scope.count) {
    const message = "It counts only while the guard's admission policies are installed.";
    return { reason: 'NotCounted', message };
  }
  for (const { name, policies } of selected) {
    const tied = tiedWith(policy, policies);
    if (tied.length > 1) return { reason: 'SamePriority', message: describeTie(tied, name) };
  }
  // Some options are valid only together, such as checks and a timed step.
  for (const { name, workload } of selected) {
    const { layers, problem } =
      readManaged({ workload, policies: scope.policies, policyQueues }) ?? {};
    if (problem && layers) return { reason: 'InvalidOptions', message: `For ${name}: ${problem}` };
  }
  const names = listOf(selected.map(({ name }) => name));
  return { reason: 'Valid', message: `It selects ${names || 'no workload'}.` };
}
