import type { Pins } from '../../core/api/contract.js';
import { Refusal } from '../../core/api/refusal.js';
import { pinRequest, unpinRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { type Target, nameOf } from '../../core/api/target.js';
import { listOf, plural } from '../../core/api/text.js';
import { policyOf, waitsOnPin, withRecords, withoutPins } from '../../core/nodes/pins.js';
import type { Pod, StatefulSet } from '../../core/objects/objects.js';
import { hasSlot, slotNames } from '../../core/objects/ordinals.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { podPath, preconditionsOf } from '../../kube/pod-writes.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import { readWorkload } from '../../kube/workloads.js';
import type { Runtime } from '../runtime.js';
import { readState, requirePinRights } from './access.js';
import { type PersistentPodState, updateState } from './state.js';
import { syncWebhookRole } from './webhook-role.js';

/**
 * Sets the policy that lasts between rollouts, and records every pod's node, even if it was
 * unpinned.
 */
export async function pinPods(runtime: Runtime, input: unknown): Promise<Pins> {
  const { kube } = runtime;
  const { target, policy } = parse(pinRequest, input, 'pin request');
  const { workload, pods } = await readWorkloadAndPins(runtime, target);
  const state = await updateState(kube, target.kind, workload, ({ spec, status }) => ({
    spec: { ...spec, policy },
    status: withRecords({ spec, status: { pods: status?.pods } }, workload, pods).status,
  }));
  await syncWebhookRole(kube, target, state);
  const count = plural(Object.keys(state.status?.pods ?? {}).length, 'pod');
  const override =
    policyOf(state) === policy ? '' : ` Until its rollout ends, ${policyOf(state)} applies.`;
  return pinsOf(state, `Pinned ${count} of ${nameOf(target)} (${policy}).${override}`);
}

/** Forgets the named pods' nodes or, with none named, every pod's node and the policy. */
export async function unpinPods(runtime: Runtime, input: unknown): Promise<Pins> {
  const { kube } = runtime;
  const { target, pods: requested } = parse(unpinRequest, input, 'unpin request');
  const { workload, pods, state: before } = await readWorkloadAndPins(runtime, target);
  const unknown = requested.filter(
    (name) => !hasSlot(workload, name) && !Object.hasOwn(before?.status?.pods ?? {}, name),
  );
  if (unknown.length > 0) throw new Refusal(`${nameOf(target)} has no pod ${listOf(unknown)}.`);
  const all = requested.length === 0;
  const names = all ? slotNames(workload) : requested;
  const state =
    before &&
    (await updateState(kube, target.kind, workload, (records) =>
      withoutPins(all ? { spec: { ...records.spec, policy: undefined } } : records, names, pods),
    ));
  if (state) await syncWebhookRole(kube, target, state);

  const deleted = await deleteWaitingPods(kube, workload, new Set(names));
  const subject = all ? `every pod of ${nameOf(target)}` : listOf(requested, 10);
  const done = state ? `Unpinned ${subject}.` : `${nameOf(target)} has no pins.`;
  const deletion = `Deleted ${listOf(deleted, 10)}, which waited for its node, so that it is made anew.`;
  return pinsOf(state, deleted.length > 0 ? `${done} ${deletion}` : done);
}

/**
 * Deletes those of the named pods that are Pending because of a required pin. The pods are listed
 * afresh, since the webhook may have pinned a new one a moment ago.
 */
async function deleteWaitingPods(
  kube: Kube,
  workload: StatefulSet,
  names: Set<string>,
): Promise<string[]> {
  const deleted: string[] = [];
  for (const listed of await listMembers(kube, workload)) {
    if (!names.has(listed.metadata.name)) continue;
    // Conditional on its version, so that a pod that has just been given its node is not deleted.
    for (let pod: Pod | undefined = listed; pod && waitsOnPin(pod);) {
      const options = { preconditions: preconditionsOf(pod) };
      if (await unless([404, 409], kube.delete(podPath(pod), options))) {
        deleted.push(pod.metadata.name);
        break;
      }
      pod = await kube.find<Pod>(podPath(pod));
    }
  }
  return deleted;
}

async function readWorkloadAndPins(
  runtime: Runtime,
  target: Target,
): Promise<{ workload: StatefulSet; pods: Pod[]; state?: PersistentPodState }> {
  const { kube } = runtime;
  const state = await readState(kube, target);
  await requirePinRights(kube, target);
  const workload = await readWorkload<StatefulSet>(kube, target);
  return { workload, pods: await listMembers(kube, workload), state };
}

function pinsOf(state: PersistentPodState | undefined, message: string): Pins {
  return { message, policy: policyOf(state), pods: state?.status?.pods ?? {} };
}
