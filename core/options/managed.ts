import type * as z from 'zod';
import type { Fields } from '../api/json.js';
import { KEYS } from '../api/keys.js';
import { overlay, pickKeys } from '../api/option-keys.js';
import { Refusal } from '../api/refusal.js';
import { parse } from '../api/schema.js';
import {
  type Options,
  managedSpec,
  options as optionsSchema,
  workloadOptions,
} from '../api/spec.js';
import { listOf, shorten } from '../api/text.js';
import type { KubeObject, ObservedWorkload, RolloutPolicy, Workload } from '../objects/objects.js';
import { selects } from '../objects/selector.js';
import { templateKey } from '../objects/template.js';
import { allHooksOf } from '../progress/hook-calls.js';
import type { Hold } from '../stored/hold.js';
import { parseRolloutAnnotation } from './rollout-annotation.js';

export type ManagedOptions = z.output<typeof managedSpec>;

/** The keys that one policy, annotation or request gives. */
export interface OptionLayer {
  source: string;
  options: Fields;
}

/** A managed workload: one whose rollouts a worker starts, for its annotation or a policy. */
export interface Managed {
  /** What keeps its controller from replacing pods. */
  holder: 'guard' | 'OnDelete';
  /** Where its options come from, in words. */
  source: string;
  /** Absent when they cannot be read. */
  options?: ManagedOptions;
  /** Where the options come from: the policies by priority, then the annotation. Absent if one of them is invalid. */
  layers?: OptionLayer[];
  problem?: string;
}

const LONGEST_PROBLEM = 500;
/** These are never managed: a rollout could stop the workers or the Temporal that it runs on. */
const OWN_APPLICATIONS = ['stayput', 'temporal'];

/** Options are parsed once for each version of a workload and of its namespace's policies. */
const cache = new WeakMap<Workload, { inputs: unknown[]; managed?: Managed }>();

/** Undefined if the workload is not managed. */
export function readManaged(observed: ObservedWorkload): Managed | undefined {
  const { workload, policies = [], policyQueues } = observed;
  const inputs = [policyQueues, ...policies];
  const known = cache.get(workload);
  if (known?.inputs.length === inputs.length && known.inputs.every((x, i) => x === inputs[i])) {
    return known.managed;
  }
  const managed = read(observed);
  cache.set(workload, { inputs, managed });
  return managed;
}

/**
 * The options that a command applies. Unlike `readManaged`, it reads the annotation of a workload
 * that can never be guarded too.
 */
export function readOwnOptions(observed: ObservedWorkload): Managed | undefined {
  return readManaged(observed) ?? read(observed, true);
}

/** From the lowest priority to the highest. */
export function policiesSelecting({ metadata }: KubeObject, all: RolloutPolicy[]): RolloutPolicy[] {
  if (metadata.namespace === 'kube-system' || isOwnApplication(metadata.labels)) return [];
  return all
    .filter(
      (policy) =>
        policy.metadata.namespace === metadata.namespace &&
        selects(policy.spec?.selector, metadata.labels),
    )
    .sort(
      (a, b) =>
        priorityOf(a) - priorityOf(b) || a.metadata.name.localeCompare(b.metadata.name, 'en'),
    );
}

export function priorityOf({ spec }: RolloutPolicy): number {
  return spec?.priority ?? 0;
}

/** Those of one workload's policies that have the same priority as this one, itself included. */
export function tiedWith(policy: RolloutPolicy, selecting: RolloutPolicy[]): RolloutPolicy[] {
  return selecting.filter((other) => priorityOf(other) === priorityOf(policy));
}

export function describeTie(tied: RolloutPolicy[], workload: string): string {
  const names = listOf(tied.map(({ metadata }) => metadata.name));
  return `The RolloutPolicies ${names} select ${workload} with the same priority. Give each its own spec.priority.`;
}

/** The options with which a worker rolls out the template of that key. */
export function optionsToRollOut(
  managed: ManagedOptions,
  hold: Hold | undefined,
  template: string,
): Options {
  const options = { ...managed };
  delete options.group;
  // Reverting the template is how its owner rolls back, and a rollback waits for nothing.
  const reverts = hold !== undefined && templateKey(hold.good) === template;
  return reverts ? withoutWaits(options) : options;
}

/** With no steps or windows to get around, a managed DaemonSet leaves nodes at once, as its twin does. */
export function mayRemovePods({ allowRemoval, steps, windows }: Options): boolean {
  return allowRemoval ?? (steps.length === 0 && !windows?.length);
}

export function withoutWaits(options: Options): Options {
  const leader = options.leader && { ...options.leader, pauseBefore: false };
  return { ...options, steps: [], checks: [], after: undefined, windows: undefined, leader };
}

/**
 * `group` says which workloads this one belongs with. It is no option, since a request cannot give
 * it.
 */
function isOption(key: string): boolean {
  return key !== 'group';
}

export function isOwnApplication(labels: Record<string, string> = {}): boolean {
  return OWN_APPLICATIONS.includes(labels['app.kubernetes.io/name'] ?? '');
}

function read(observed: ObservedWorkload, byCommand = false): Managed | undefined {
  const { workload, policyQueues } = observed;
  const { metadata, spec } = workload;
  const text = metadata.annotations?.[KEYS.rollout];
  const policies = policiesSelecting(workload, observed.policies ?? []);
  const onDelete = 'updateStrategy' in spec && spec.updateStrategy?.type === 'OnDelete';
  const isAnnotated =
    text !== undefined && (onDelete || byCommand || !isOwnApplication(metadata.labels));
  if (!isAnnotated && policies.length === 0) return undefined;

  const holder = onDelete ? 'OnDelete' : 'guard';
  const names = policies.map((policy) => `RolloutPolicy ${policy.metadata.name}`);
  const source = [...(isAnnotated ? [`annotation ${KEYS.rollout}`] : []), ...names].join(' and ');
  const tied = policies.map((each) => tiedWith(each, policies)).find(({ length }) => length > 1);
  if (tied) return { holder, source, problem: describeTie(tied, 'it') };
  let layers: OptionLayer[] | undefined;
  try {
    const what = `annotation ${KEYS.rollout}`;
    const written = policies.map((policy) => layerOfPolicy(policy, policyQueues));
    if (isAnnotated) {
      const own = parse(workloadOptions, parseRolloutAnnotation(text), what);
      written.push({ source: 'annotation', options: own });
    }
    const merged = written.reduce<Fields>((base, { options }) => overlay(base, options), {});
    layers = written.map((each) => ({ ...each, options: pickKeys(each.options, isOption) }));
    return { holder, source, layers, options: parse(managedSpec, merged, source) };
  } catch (error) {
    const { message } = error as Error;
    const [cause] = message.split('\n');
    const problem =
      error instanceof Refusal ? message : `Invalid annotation ${KEYS.rollout}: ${cause}`;
    return { holder, source, layers, problem: shorten(problem, LONGEST_PROBLEM) };
  }
}

/** Kubernetes cannot tell who may use a task queue, so a policy gets only those that the worker lists. */
export function layerOfPolicy({ metadata, spec }: RolloutPolicy, queues?: string[]): OptionLayer {
  const what = `RolloutPolicy ${metadata.name}`;
  const written = parse(workloadOptions, spec?.rollout ?? {}, what);
  const { hooks, leader } = written;
  const queue = allHooksOf(optionsSchema.parse({ hooks, leader }))
    .flatMap(({ hook }) => hook.activity?.taskQueue ?? [])
    .find((each) => queues?.includes(each) === false);
  if (queue === undefined) return { source: what, options: written };
  throw new Refusal(
    `${what} has a hook on the task queue ${queue}, which the worker's --policy-queues does not list.`,
  );
}
