import type { Hook } from '../api/spec.js';
import type { Kind } from '../api/target.js';
import type { RevisionHistory } from '../kinds/adapter.js';
import { adapterFor } from '../kinds/index.js';
import type { Container, Pod, PodSpec, Template, Workload } from '../objects/objects.js';
import { containerNamed, longRunningContainers } from '../objects/template.js';
import { type HookOptions, LONGEST_DELAY_MS, allHooksOf } from '../progress/hook-calls.js';

const FIRST_DELAY_MS = 500;
const DEFAULT_CONTAINER = 'kubectl.kubernetes.io/default-container';

/** The templates that a workload's pods may have come from, the newest first. */
export function templatesOf(kind: Kind, history: RevisionHistory<Workload>): Template[] {
  const revisions = adapterFor(kind)
    .revisions(history)
    .sort((a, b) => b.number - a.number);
  return [history.workload.spec.template, ...revisions.map(({ template }) => template)];
}

/**
 * A pod's containers as its template lists them. Those that admission has added are left out, since
 * a mesh may put its proxy first.
 */
export function ownContainersOf({ spec }: Pod, templates: Template[]): PodSpec {
  const inPod = (listed: Container[] = []): Container[] =>
    listed.flatMap(({ name }) => containerNamed(spec, name) ?? []);
  const own = templates.find(({ spec: each }) =>
    each?.containers.every(({ name }) => containerNamed(spec, name)),
  )?.spec;
  return own
    ? { containers: inPod(own.containers), initContainers: inPod(own.initContainers) }
    : spec;
}

/** Where an `exec` hook runs if it names no container. */
export function defaultContainerOf(pod: Pod, templates: Template[]): string | undefined {
  const annotated = containerNamed(pod.spec, pod.metadata.annotations?.[DEFAULT_CONTAINER] ?? '');
  return (annotated ?? ownContainersOf(pod, templates).containers[0])?.name;
}

export function portOf(spec: PodSpec | undefined, port: number | string): number | undefined {
  if (typeof port === 'number') return port;
  const ports = longRunningContainers(spec).flatMap((container) => container.ports ?? []);
  const named = ports.find(({ name }) => name === port)?.containerPort;
  return named ?? (/^[1-9]\d*$/.test(port) && Number(port) <= 65535 ? Number(port) : undefined);
}

/** How long to wait after a failed attempt, counted from 1. Undefined when it was the last. */
export function retryDelay(
  attempt: number,
  leftMs: number,
  retries = Infinity,
): number | undefined {
  const delay = Math.min(FIRST_DELAY_MS * 2 ** (attempt - 1), LONGEST_DELAY_MS, leftMs);
  return attempt > retries || leftMs <= 0 ? undefined : delay;
}

export interface HookRules {
  allowExec: boolean;
  /** The queue of Stayput's own activities. */
  taskQueue: string;
}

/** Why these hooks could never pass on pods of that spec. */
export function hookProblem(
  options: HookOptions,
  spec: PodSpec | undefined,
  rules: HookRules,
): string | undefined {
  const names = longRunningContainers(spec).map(({ name }) => name);
  const { container } = options.shell ?? {};
  if (container !== undefined && !names.includes(container)) {
    return `shell.container is ${container}, but the pods run only ${names.join(', ')}.`;
  }
  for (const { at, hook } of allHooksOf(options)) {
    const problem = placeProblem(at, hook, options) ?? problemOf(hook, spec, rules);
    if (problem) return `${at}.${problem}`;
  }
  return undefined;
}

function placeProblem(at: string, hook: Hook, { leader }: HookOptions): string | undefined {
  const { runOn = 'Pod' } = hook;
  if (runOn === 'Pod') return undefined;
  const isHandOver = at.startsWith('leader.handOver');
  if (hook.activity || (at.startsWith('leader.') && !isHandOver)) return 'runOn must be left out.';
  if (runOn === 'Leader') {
    return leader ? undefined : 'runOn is Leader, which needs the option leader.';
  }
  return isHandOver ? undefined : 'runOn is Successor, which only a hand-over has.';
}

/** The command of an `exec` hook. Values are passed as variables, so that none is read as code. */
export function commandOf(
  { command, script }: NonNullable<Hook['exec']>,
  { setup = '', env }: HookOptions['shell'] = {},
  context: Record<string, string | undefined>,
): string[] {
  if (command) return command;
  const variables = Object.entries({ ...env, ...context }).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}=${value}`],
  );
  return ['env', ...variables, 'sh', '-c', `${setup}\n${script}`];
}

function problemOf(
  { http, exec, activity }: Hook,
  spec: PodSpec | undefined,
  rules: HookRules,
): string | undefined {
  if (exec && !rules.allowExec) return 'exec needs a worker that was started with --allow-exec.';
  const names = longRunningContainers(spec).map(({ name }) => name);
  if (exec?.container !== undefined && !names.includes(exec.container)) {
    return `exec.container is ${exec.container}, but the pods run only ${names.join(', ')}.`;
  }
  if (http && portOf(spec, http.port) === undefined) {
    return `http.port is ${http.port}, but no container has a port of that name.`;
  }
  if (activity?.taskQueue === rules.taskQueue) {
    return `activity.taskQueue is ${rules.taskQueue}, Stayput's own. Name the queue of your worker.`;
  }
  return undefined;
}
