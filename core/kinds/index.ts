import { KINDS, type Kind, type Target } from '../api/target.js';
import type { Workload } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import type { Adapter } from './adapter.js';
import { daemonSet } from './daemonset.js';
import { deployment } from './deployment.js';
import { statefulSet } from './statefulset.js';

const adapters: Record<Kind, Adapter> = {
  StatefulSet: statefulSet,
  DaemonSet: daemonSet,
  Deployment: deployment,
};

/** A PersistentPodState names its workload, but not its kind. So only one kind can have pins. */
export const PINNED_KIND = statefulSet.kind;

/** The kinds whose controller creates pods itself. */
export const POD_CONTROLLER_KINDS = KINDS.filter((kind) => !adapters[kind].podOwner);

export function adapterFor(kind: Kind): Adapter {
  return adapters[kind];
}

export function pathOf({ kind, namespace, name }: Target, sub?: string): string {
  return path(adapters[kind].resource, namespace, name, sub);
}

export function fieldsOf(workload: Workload): Record<string, unknown> {
  return workload.spec as unknown as Record<string, unknown>;
}

export function strategyOf(kind: Kind, workload: Workload): object {
  return fieldsOf(workload)[adapters[kind].strategyField] as object;
}

/** Fields of the spec that a rollout never takes from a change, whatever the kind. */
export const OPERATOR_FIELDS = [
  ...new Set(Object.values(adapters).flatMap(({ operatorFields = [] }) => operatorFields)),
];
