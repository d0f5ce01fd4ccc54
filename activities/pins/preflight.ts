import { setTimeout as sleep } from 'node:timers/promises';
import { KEYS } from '../../core/api/keys.js';
import { commandLineName } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import { whyUnschedulable } from '../../core/objects/node-fit.js';
import type { Node, Pod, PodSpec, StatefulSet } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import type { Kube } from '../../kube/client.js';
import { isRejection, unless } from '../../kube/errors.js';
import { type PersistentPodState, ownerReference } from './state.js';
import { syncWebhookRole } from './webhook-role.js';

/** The API server takes a moment to learn of a new Role. */
const RBAC_DELAY_MS = 500;

/** Why one of these pods, once evicted, could not return to the node that it must run on. */
export async function whyCannotReturn(
  kube: Kube,
  plan: PlannerOutput,
  state: PersistentPodState,
  pods: Pod[],
): Promise<string | undefined> {
  const nodes = state.status?.pods ?? {};
  const names = pods.map(({ metadata }) => metadata.name).filter((name) => nodes[name]);
  const [first] = names;
  if (!first) return undefined;
  const { desired, target } = plan.input;
  const unpin = (name: string): string =>
    `stayput unpin ${commandLineName(desired.target)} ${name}`;

  let admitted = await dryRunSuccessor(kube, plan, first);
  if (admitted && !isPinned(admitted)) {
    await syncWebhookRole(kube, desired.target, state);
    await sleep(RBAC_DELAY_MS);
    admitted = await dryRunSuccessor(kube, plan, first);
  }
  if (admitted && !isPinned(admitted)) {
    return `the pin webhook is not answering, so ${first} would not return to node ${nodes[first]}. Check that a worker serves it (--webhook-port), or: ${unpin(first)}`;
  }

  const successor = admitted?.spec ?? (target.template.spec as PodSpec);
  const leaving = new Set(pods.map(({ metadata }) => metadata.uid));
  for (const node of new Set(names.map((name) => nodes[name] as string))) {
    const [name = '', ...others] = names.filter((each) => nodes[each] === node);
    const [found, onNode] = await Promise.all([
      kube.find<Node>(path('nodes', undefined, node)),
      podsOnNode(kube, node, desired.target.namespace),
    ]);
    const staying = onNode.filter(({ metadata }) => !leaving.has(metadata.uid));
    const neighbours = [...staying.map(({ spec }) => spec), ...others.map(() => successor)];
    const why = whyUnschedulable(found, successor, neighbours);
    if (why) {
      return `${name} is pinned to node ${node}, which ${why}, so it was not evicted. See to the node, or: ${unpin(name)}`;
    }
  }
  return undefined;
}

function isPinned({ metadata }: Pod): boolean {
  return metadata.annotations?.[KEYS.pinnedTo] !== undefined;
}

/**
 * The pod's successor as admission would make it. Undefined if the dry run is rejected, as by a
 * full quota.
 */
async function dryRunSuccessor(
  kube: Kube,
  plan: PlannerOutput,
  name: string,
): Promise<Pod | undefined> {
  const workload = plan.input.cluster.workload as StatefulSet;
  const { template } = plan.input.target;
  const { kind } = plan.input.desired.target;
  const pod = {
    metadata: {
      generateName: `${workload.metadata.name}-`,
      labels: template.metadata?.labels,
      annotations: { ...template.metadata?.annotations, [KEYS.probeFor]: name },
      ownerReferences: [ownerReference(kind, workload)],
    },
    spec: adapterFor(kind).podSpec(workload, template),
  };
  const dryRun = { query: { dryRun: 'All' } };
  return kube
    .create<Pod>(path('pods', workload.metadata.namespace), pod, dryRun)
    .catch((error: unknown) => (isRejection(error) ? undefined : Promise.reject(error)));
}

/** A worker that may not list pods in all namespaces counts only those in the workload's. */
async function podsOnNode(kube: Kube, node: string, namespace: string): Promise<Pod[]> {
  const fieldSelector = `spec.nodeName=${node},status.phase!=Succeeded,status.phase!=Failed`;
  const pods =
    (await unless([403], kube.list<Pod>(path('pods'), { fieldSelector }))) ??
    (await kube.list<Pod>(path('pods', namespace), { fieldSelector }));
  return pods.filter(({ metadata }) => !metadata.deletionTimestamp);
}
