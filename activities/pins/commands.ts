import type { Pins } from '../../core/api/contract.js';
import { Refusal } from '../../core/api/refusal.js';
import { pinRequest, unpinRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { type Target, nameOf } from '../../core/api/target.js';
import { listOf, plural } from '../../core/api/text.js';
import { pathOf } from '../../core/kinds/index.js';
import type { Pod, StatefulSet } from '../../core/kube/objects.js';
import { hasSlot, slotNames } from '../../core/kube/ordinals.js';
import { policyOf, waitsOnPin, withRecords, withoutPins } from '../../core/pins.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { NoSuchWorkload } from '../../kube/informers/workload-informers.js';
import { podPath, preconditionsOf } from '../../kube/pod-writes.js';
import { listMembers } from '../../kube/statefulset-pods.js';
import type { Runtime } from '../runtime.js';
import { readState, requirePinRights } from './access.js';
import { type PersistentPodState, updateState } from './state.js';
import { syncWebhookRole } from './webhook-role.js';

/** Turns the standing policy on and records every pod, also those that were unpinned. */
export async function pinPods(runtime: Runtime, input: unknown): Promise<Pins> {
  const { kube } = runtime;
  const { target, policy } = parse(pinRequest, input, 'pin request');
  const { workload, pods } = await read(runtime, target);
  const state = await updateState(kube, workload, ({ spec, status }) => ({
    spec: { ...spec, policy },
    status: withRecords({ spec, status: { pods: status?.pods } }, workload, pods).status,
  }));
  await syncWebhookRole(kube, target, state);
  const count = plural(Object.keys(state.status?.pods ?? {}).length, 'pod');
  const override =
    policyOf(state) === policy ? '' : ` Until its rollout ends, ${policyOf(state)} applies.`;
  return answer(state, `Pinned ${count} of ${nameOf(target)} (${policy}).${override}`);
}

/** Forgets the named pods' nodes or, with none named, all of them and the standing policy. */
export async function unpinPods(runtime: Runtime, input: unknown): Promise<Pins> {
  const { kube } = runtime;
  const { target, pods: asked } = parse(unpinRequest, input, 'unpin request');
  const { workload, pods, state: before } = await read(runtime, target);
  const strangers = asked.filter(
    (name) => !hasSlot(workload, name) && !Object.hasOwn(before?.status?.pods ?? {}, name),
  );
  if (strangers.length > 0) throw new Refusal(`${nameOf(target)} has no pod ${listOf(strangers)}.`);
  const all = asked.length === 0;
  const names = all ? slotNames(workload) : asked;
  const state =
    before &&
    (await updateState(kube, workload, (sheet) =>
      withoutPins(all ? { spec: { ...sheet.spec, policy: undefined } } : sheet, names, pods),
    ));
  if (state) await syncWebhookRole(kube, target, state);

  const freed = await free(kube, workload, new Set(names));
  const subject = all ? `every pod of ${nameOf(target)}` : listOf(asked, 10);
  const done = state ? `Unpinned ${subject}.` : `${nameOf(target)} has no pins.`;
  const anew = `Deleted ${listOf(freed, 10)}, which waited for its node, so that it is made anew.`;
  return answer(state, freed.length > 0 ? `${done} ${anew}` : done);
}

/** Lists again, since a pod may have been admitted with its pin a moment ago. */
async function free(kube: Kube, workload: StatefulSet, names: Set<string>): Promise<string[]> {
  const freed: string[] = [];
  for (const listed of await listMembers(kube, workload)) {
    if (!names.has(listed.metadata.name)) continue;
    // Conditional on its version, so that a pod that has just been given its node is spared.
    for (let pod: Pod | undefined = listed; pod && waitsOnPin(pod);) {
      const options = { preconditions: preconditionsOf(pod) };
      if (await unless([404, 409], kube.delete(podPath(pod), options))) {
        freed.push(pod.metadata.name);
        break;
      }
      pod = await kube.find<Pod>(podPath(pod));
    }
  }
  return freed;
}

async function read(
  runtime: Runtime,
  target: Target,
): Promise<{ workload: StatefulSet; pods: Pod[]; state?: PersistentPodState }> {
  const { kube } = runtime;
  const state = await readState(kube, target);
  await requirePinRights(kube, target);
  const workload = await kube.find<StatefulSet>(pathOf(target));
  if (!workload) throw new NoSuchWorkload(target);
  return { workload, pods: await listMembers(kube, workload), state };
}

function answer(state: PersistentPodState | undefined, message: string): Pins {
  return { message, policy: policyOf(state), pods: state?.status?.pods ?? {} };
}
