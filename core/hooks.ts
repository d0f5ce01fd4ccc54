import type { Hook, Options } from './api/spec.js';
import type { PodSpec } from './kube/objects.js';
import { longRunningContainers } from './kube/template.js';
import { LONGEST_DELAY_MS } from './progress/hook-calls.js';

const FIRST_DELAY_MS = 500;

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
  hooks: Options['hooks'],
  spec: PodSpec | undefined,
  rules: HookRules,
): string | undefined {
  for (const stage of ['beforeUpdate', 'afterReady'] as const) {
    for (const [index, hook] of hooks[stage].entries()) {
      const problem = problemOf(hook, spec, rules);
      if (problem) return `hooks.${stage}[${index}].${problem}`;
    }
  }
  return undefined;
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
