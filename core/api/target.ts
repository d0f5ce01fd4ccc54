import { fitted } from './temporal-names.js';

export const KINDS = ['StatefulSet', 'DaemonSet', 'Deployment'] as const;
export type Kind = (typeof KINDS)[number];

export interface Target {
  kind: Kind;
  name: string;
  namespace: string;
}

export const DEFAULT_TASK_QUEUE = 'stayput';

export const SHORT_NAMES: Record<Kind, string> = {
  StatefulSet: 'sts',
  DaemonSet: 'ds',
  Deployment: 'deploy',
};

/** For code that must not load the adapters, such as the command line. */
export const API_VERSIONS: Record<Kind, string> = {
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  Deployment: 'apps/v1',
};

/** The workflow ID of `rollout`, `replace` and `release`, and so the lock on the workload. */
export function lockId(taskQueue: string, target: Target): string {
  return fitted(`${taskQueue}/${keyOf(target)}`);
}

/** The target as it is in a workflow ID and a search attribute. */
export function keyOf({ kind, name, namespace }: Target): string {
  return `${namespace}/${kind.toLowerCase()}/${name}`;
}

/** The target as it is typed after a command, whichever namespace the reader's kubeconfig names. */
export function commandLineName({ kind, name, namespace }: Target): string {
  return `${SHORT_NAMES[kind]}/${name} -n ${namespace}`;
}

/** The target as it reads in a sentence. */
export function nameOf({ kind, name, namespace }: Target): string {
  return `${kind} ${namespace}/${name}`;
}

export function describeMissing(target: Target): string {
  return `There is no ${nameOf(target)}.`;
}
