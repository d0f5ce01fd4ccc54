import type { ApiRequest } from '../../core/holders/api-request.js';
import { pathOf } from '../../core/kinds/index.js';
import type { Workload } from '../../core/objects/objects.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { failedDecision, isStillPlanned } from '../../core/planner/result.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { ReconcileResult, WorkloadAction } from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import type { FailureReason } from '../../core/reasons/failure.js';
import type { Kube } from '../../kube/client.js';
import { isRejection } from '../../kube/errors.js';
import { writeAndDisown } from '../../kube/field-ownership.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { sendRequest } from '../../kube/send-request.js';
import { readGuardObjects, removeTemporaryGuard } from '../../kube/temporary-guard.js';
import type { Runtime } from '../runtime.js';
import { withAnswers } from './ask-members.js';
import { currentPlan, livePlan } from './current-plan.js';
import { fence } from './fence.js';
import { report } from './report.js';

type Write = Pick<ApiRequest, 'method' | 'path' | 'body'>;

/** Makes one write to the workload, if the planner still asks for that write on fresh data. */
export function applyWorkloadAction(
  runtime: Runtime,
  desired: DesiredState,
  action: WorkloadAction,
  known: StatusDigest,
): Promise<ReconcileResult> {
  return runtime.informers.use(desired.target, async (informer) => {
    // These come with every batch and take no serving pod down, so the watches are fresh enough.
    // Under the guard, `balance` also scales ReplicaSets down.
    const routine =
      (action.name === 'balance' && desired.holder.kind !== 'guard') || action.name === 'unpark';
    await (routine ? informer.catchUp(desired.versions) : informer.refresh());
    // Some writes prepare for the next pod, and which that is can depend on the pods' answers.
    const plan = await withAnswers(runtime, await livePlan(informer, desired), (answers) =>
      informer.live ? currentPlan(informer, desired, answers) : undefined,
    );
    let after = desired;
    let failed: FailureReason | undefined;
    if (plan?.next.kind === 'writeWorkload' && isStillPlanned(plan, action)) {
      try {
        after = await apply(runtime.kube, informer, plan);
      } catch (error) {
        if (!isRejection(error)) throw error;
        failed = { kind: 'workloadWriteRejected', write: plan.next.write, message: error.message };
      }
    }
    const result = await report(runtime, informer, after, known, await livePlan(informer, after));
    const confirmed = desired.unconfirmed.length > after.unconfirmed.length;
    return { ...result, confirmed, next: failed ? failedDecision(failed) : result.next };
  });
}

/** Returns the desired state as it stands after the write. */
async function apply(
  kube: Kube,
  informer: WorkloadInformer,
  { input, request }: PlannerOutput,
): Promise<DesiredState> {
  const { desired } = input;
  if (!request) {
    await fence(kube, informer, input);
    return { ...desired, unconfirmed: [] };
  }
  return (await send(kube, informer, request)) ? { ...desired, blockedSince: undefined } : desired;
}

/** Makes a conditional write, and waits until the informer shows it. False after a conflict. */
export async function send(
  kube: Kube,
  informer: WorkloadInformer,
  request: Write & Partial<ApiRequest>,
): Promise<boolean> {
  const write = (): Promise<Workload | undefined> => sendRequest(kube, request);
  const isWorkload = request.path === pathOf(informer.target);
  const answer = await (isWorkload ? writeAndDisown(kube, informer.target, write) : write());
  if (answer && request.write?.kind === 'removeGuard') {
    await removeTemporaryGuard(
      kube,
      informer.target,
      await readGuardObjects(kube, informer.target),
    );
  }
  const version = answer?.metadata.resourceVersion;
  if (request.name === 'takeTurn') await informer.refreshWorkload();
  // Someone else has created the ReplicaSet, which `refresh` alone would not look for.
  else if (!version && request.method === 'POST') await informer.revisions.refresh();
  else if (!version) await informer.refresh();
  else {
    await informer.catchUp({
      [isWorkload ? 'workload' : (request.changes ?? 'revisions')]: version,
    });
  }
  return answer !== undefined;
}
