import { holdWrite } from '../../core/holders/hold-write.js';
import type { Pod } from '../../core/objects/objects.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import { type Hold, NO_WRITER } from '../../core/stored/hold.js';
import { recordOf } from '../../core/stored/pod-record.js';
import { holdTextOf } from '../../core/stored/read-hold.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { touch } from '../../kube/pod-writes.js';
import { currentRun } from './current-plan.js';
import { Reservations } from './reservations.js';

/**
 * Gives a new fencing token to every object that an abandoned attempt could still write. That
 * attempt may be frozen rather than dead, and each of its writes is conditional on the old version.
 */
export async function fence(
  kube: Kube,
  informer: WorkloadInformer,
  input: PlannerInput,
): Promise<void> {
  const { cluster, desired, adapter, hold } = input;
  const pods = podsToFence(input);
  if (adapter.podOwner && pods.length > 0) {
    await touch(kube, adapter.revisionResource, cluster.revisions);
  }
  const touched = await touch(kube, 'pods', pods);

  // A place in a disruption budget may have been reserved for a patch that was never made.
  const unpatched = touched.filter(
    (pod) => !pod.metadata.deletionTimestamp && !recordOf(pod)?.budgets,
  );
  await new Reservations(kube, informer.budgets.values()).release(unpatched);
  if (desired.unconfirmed.length === 0 && hold) await becomeWriter(kube, informer, input, hold);
  await informer.refresh();
}

/** The pods of writes that got no answer or, when taking over from a run that was cut short, all. */
function podsToFence({ cluster, desired, hold }: PlannerInput): Pod[] {
  const unconfirmed = new Set(desired.unconfirmed);
  if (unconfirmed.size > 0) {
    return cluster.pods.filter(({ metadata }) => unconfirmed.has(metadata.name));
  }
  const endedCleanly = hold?.writer === NO_WRITER || hold?.writer === desired.previousRun;
  return endedCleanly ? [] : cluster.pods;
}

async function becomeWriter(
  kube: Kube,
  informer: WorkloadInformer,
  { cluster, adapter }: PlannerInput,
  hold: Hold,
): Promise<void> {
  const latest = informer.cluster() ?? cluster;
  if (holdTextOf(latest) !== holdTextOf(cluster)) return;
  const write = holdWrite(adapter.kind, latest, { ...hold, writer: currentRun() });
  await unless([404, 409], kube.patch(write.path, write.body, { as: 'json' }));
}
