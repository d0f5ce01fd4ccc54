import type { Pod } from '../../core/objects/objects.js';
import { fencingTokenOf, hasReadyCondition, isDraining } from '../../core/objects/pod.js';
import type { PodWrite } from '../../core/planner/decision.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import type { PodAction } from '../../core/progress/reconcile-result.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { newFencingToken, patchPod } from '../../kube/pod-writes.js';
import type { Runtime } from '../runtime.js';
import { applyBatch } from './batch.js';

/** Writes that follow each other this closely rest on one proof, as those of one batch do. */
const PROOF_LASTS_MS = 200;

/** Proves that the watches are up to date, before one activity's writes take a pod down. */
export class Freshness {
  private provenAt = -Infinity;

  constructor(
    private readonly runtime: Runtime,
    private readonly informer: WorkloadInformer,
  ) {}

  /** False if a pod has changed since its action was planned. An action gets its pod's new token. */
  async confirm(plan: PlannerOutput, actions: PodAction[]): Promise<boolean> {
    const { informer } = this;
    const first = actions.find(({ method }) => method);
    if (!first || this.isProven) return true;
    if (this.onlyRestartsDrained(plan, actions)) return informer.refreshWorkload().then(() => true);
    // No token can be written on a budget that the watch has yet to deliver, so they are listed.
    const listing = informer.budgets.refresh().then(() => performance.now());
    const [listedAt, isFresh] = await Promise.all([listing, this.prove(first, plan)]);
    // The list is shared, and so may have had to wait.
    return isFresh && (listedAt - this.provenAt < PROOF_LASTS_MS || this.prove(first));
  }

  get isProven(): boolean {
    return performance.now() - this.provenAt < PROOF_LASTS_MS;
  }

  /**
   * A watch delivers in order, so once it has delivered a write made now, it has missed nothing.
   * That costs one request, where a list would read every pod, and none if a write is due anyway.
   */
  private async prove(action: PodAction, plan?: PlannerOutput): Promise<boolean> {
    const { runtime, informer } = this;
    const sentAt = performance.now();
    const write = async (): Promise<boolean> => {
      const due = plan?.podWrites.find((each) => tidiesUpdatedPod(plan, each));
      const tidied = plan && due && (await applyBatch(runtime, informer, plan, [due]));
      return tidied?.written.length ? true : this.writeToken(action);
    };
    const [isShown] = await Promise.all([write(), informer.refreshWorkload()]);
    if (isShown) this.provenAt = sentAt;
    return isShown;
  }

  private async writeToken(action: PodAction): Promise<boolean> {
    const { pods } = this.informer;
    const pod = pods.items.get(action.uid);
    if (!pod || fencingTokenOf(pod) !== action.stamp) return false;
    const patch = { metadata: { annotations: newFencingToken() } };
    const touched = await patchPod(this.runtime.kube, pod, patch);
    if (!touched) {
      // The watch is behind. Deciding again before it has caught up would only fail again.
      await pods.expect(() => pods.items.get(action.uid) !== pod);
      return false;
    }
    await pods.catchUp(touched.metadata.resourceVersion);
    action.stamp = fencingTokenOf(touched);
    return true;
  }

  /**
   * Such pods are down already, so neither other pods nor a disruption budget decide about them, and
   * each write is conditional on its own pod. A quorum is another matter, since they still vote.
   */
  private onlyRestartsDrained({ input }: PlannerOutput, actions: PodAction[]): boolean {
    const isDrained = (pod?: Pod): boolean => !!pod && isDraining(pod) && !hasReadyCondition(pod);
    return (
      !input.desired.options.leader &&
      actions.every(
        ({ method, verb, uid }) =>
          !method || (verb === 'patch' && isDrained(this.informer.pods.items.get(uid))),
      )
    );
  }
}

/** Such a write is right whatever the run has decided meanwhile. */
function tidiesUpdatedPod({ slotStates }: PlannerOutput, { verb, slot }: PodWrite): boolean {
  const isUpdated = (): boolean =>
    slotStates.some((each) => each.slot === slot && each.state === 'updated');
  return (verb === 'openGate' || verb === 'settle') && isUpdated();
}
