import { recordEvent } from '../../activities/events/record-event.js';
import type { Heartbeats } from '../../activities/heartbeats.js';
import { statePath } from '../../activities/pins/state.js';
import { syncWebhookRole } from '../../activities/pins/webhook-role.js';
import type { Temporal } from '../../client/temporal.js';
import { KEYS } from '../../core/api/keys.js';
import { lockId } from '../../core/api/target.js';
import { RECONFIGURE_SIGNAL } from '../../core/api/temporal-names.js';
import { guardRules, ownedBy, rulesPatch } from '../../core/guard/objects.js';
import { guardPath, hasHold, installationOf, isInForce } from '../../core/guard/role.js';
import { pathOf } from '../../core/kinds/index.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import type { Action } from '../../core/managed/actions.js';
import { isSettled } from '../../core/managed/behind.js';
import type { GuardWrite } from '../../core/managed/guard-step.js';
import type { Observed } from '../../core/managed/observed.js';
import type { Pod, Role } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { readManaged } from '../../core/options/managed.js';
import { describeWorkloadWrite } from '../../core/reasons/workload-write.js';
import { unless } from '../../kube/errors.js';
import {
  createGuardObject,
  deleteGuardObjects,
  markRemovable,
  tidyAfterGuard,
  wakeController,
  writeWorkloadStatus,
} from '../../kube/guard.js';
import { applyMembersObjects, unmarkMembers, writeMark } from '../../kube/members.js';
import { openGate } from '../../kube/pod-writes.js';
import {
  claimRolloutObject,
  deleteRolloutObject,
  writeRolloutStatus,
} from '../../kube/rollout-object.js';
import { sendRequest } from '../../kube/send-request.js';
import { removeTemporaryGuard } from '../../kube/temporary-guard.js';
import type { ClusterContext } from '../context.js';
import { deliverSignal } from './deliver-signal.js';
import type { Memory } from './memory.js';
import type { RunTracker } from './run-tracker.js';
import { retrySilentWait } from './silent-wait.js';
import { signalRun, startDisruption, startRun } from './start-run.js';

export interface Connection {
  temporal: Temporal;
  heartbeats: Heartbeats;
}

interface Context extends ClusterContext {
  /** Present for every action that needs it. */
  connection?: Connection;
  runs: RunTracker;
  memory: Memory;
}

/** A write that meets a conflict is dropped: the change that caused it brings another reconcile. */
export async function execute(context: Context, observed: Observed, action: Action): Promise<void> {
  const { target, workload, cluster, object, pins, worker } = observed;
  const { runtime, log, connection } = context;
  const { kube } = runtime;
  switch (action.kind) {
    case 'openGates':
      return void (await Promise.all(action.pods.map((pod) => openGate(kube, pod))));
    case 'heal':
      if (!(await sendRequest(kube, action.request))) return;
      return log.info({ target }, describeWorkloadWrite(action.request.write));
    case 'markSurplus':
      await markRemovable(kube, action.unmark, false);
      return markRemovable(kube, action.mark, true);
    case 'wakeController':
      return cluster && wakeController(kube, target, cluster);
    case 'reportStatus':
      return cluster && writeWorkloadStatus(kube, target, cluster.workload, action.status);
    case 'changeGuard':
      return changeGuard(context, observed, action.step);
    case 'removeTemporaryGuard':
      return removeTemporaryGuard(kube, target, observed);
    case 'tidy':
      return tidy(context, observed, { removeMarks: false });
    case 'removeMarks':
      if (cluster) await tidyAfterGuard(kube, target, cluster, { removeMarks: true });
      return forgetHandled(context, observed);
    case 'forgetRejection':
      return forgetHandled(context, observed);
    case 'warn':
      await warn(context, observed, { ...action, key: workload.metadata.uid });
      return log.warn({ workflowId: lockId(worker.taskQueue, target) }, action.message);
    case 'giveUpReplacing':
      return giveUpReplacing(context, observed, action.pod, action.why);
    case 'claimObject':
      return claimObject(context, observed);
    case 'writeStatus':
      return object && writeRolloutStatus(kube, object, action.status);
    case 'deleteObject':
      return object && deleteRolloutObject(kube, object);
    case 'recordPins':
      if (!pins) return;
      return unless([404, 409], kube.replace(statePath(target), { ...pins, ...action.records }));
    case 'grantPinRole':
      return syncWebhookRole(kube, target, pins);
    case 'markMembers':
      return applyMembersObjects(kube, target, action.objects);
    case 'unmarkMembers':
      return unmarkMembers(kube, target, observed.members, observed);
    case 'expireMark':
      return void (await writeMark(kube, action.pod, action.change));
    case 'startDisruption':
      return connection && startDisruption(connection.temporal, target);
    case 'retrySilentWait':
      return connection && retrySilentWait(connection.temporal, connection.heartbeats, target);
    case 'describeRun':
      // The reconciler describes the run before any action that needs Temporal.
      return;
    case 'startRun':
    case 'supersede':
    case 'reconfigure':
    case 'deliverSignal':
      return connection && callTemporal(context, connection.temporal, observed, action);
  }
}

async function callTemporal(
  context: Context,
  temporal: Temporal,
  observed: Observed,
  action: Extract<Action, { kind: 'startRun' | 'supersede' | 'reconfigure' | 'deliverSignal' }>,
): Promise<void> {
  const { runs, memory, log } = context;
  const workflowId = lockId(temporal.taskQueue, observed.target);
  if (action.kind === 'supersede') {
    await signalRun(temporal, action.run, 'supersede');
    log.info({ workflowId }, `${action.why}: superseding`);
  } else if (action.kind === 'reconfigure') {
    await signalRun(temporal, action.run, RECONFIGURE_SIGNAL);
    log.info({ workflowId }, 'The options or the strategy changed: telling the rollout');
  } else if (action.kind === 'startRun') {
    if (await startRun(temporal, observed.target, action.run)) {
      log.info({ workflowId }, action.run.why);
    }
    await runs.ask(temporal, observed);
  } else {
    const attempt = memory.failedDeliveries++;
    const answer = await deliverSignal(context.runtime, temporal, observed, attempt);
    memory.failedDeliveries = 0;
    // Whoever waits for the answer reads the run's status beside it.
    await runs.ask(temporal, observed);
    memory.answer = answer;
  }
}

async function claimObject({ runtime: { kube } }: Context, observed: Observed): Promise<void> {
  const { target, workload, object, worker } = observed;
  const claimed = await claimRolloutObject(kube, target, workload, worker.installation);
  if (!object || installationOf(object) === worker.installation) return;
  // The other installation's task queue means nothing to this one's workers.
  await writeRolloutStatus(kube, claimed, { ...claimed.status, taskQueue: undefined });
}

async function changeGuard(context: Context, observed: Observed, step: GuardWrite): Promise<void> {
  const { target, workload, role, binding, worker } = observed;
  const { kube } = context.runtime;
  const labels = { [KEYS.guard]: worker.installation };
  const rules = guardRules(target, worker.installation);
  switch (step.kind) {
    case 'createRole':
      return createGuardObject(kube, 'roles', target, workload, { labels });
    case 'createRoleInForce':
      return createGuardObject(kube, 'roles', target, workload, { labels, rules });
    case 'createBinding':
      return createGuardObject(kube, 'rolebindings', target, workload, { labels });
    case 'enforce':
      // A workload that was created around older pods may have updated some with none of its steps.
      if (readManaged(observed)?.options?.steps.length) context.memory.watchPodsUntil ??= 0;
      return setRules(context, observed, rules, 'The guard is in force');
    case 'lift':
      return setRules(context, observed, [], `The guard is lifted (${step.reason})`);
    case 'remove':
      // A hold in the workload's own annotation belongs to a run that marks ReplicaSets for itself.
      if (!isInForce(role) && !hasHold(workload)) {
        await tidy(context, observed, { removeMarks: !readManaged(observed) });
      }
      return deleteGuardObjects(kube, target, { role, binding });
    case 'adopt':
      for (const resource of ['roles', 'rolebindings'] as const) {
        const metadata = { ownerReferences: ownedBy(target, workload) };
        await unless([404], kube.patch(guardPath(target, resource), { metadata }));
      }
  }
}

async function setRules(
  { runtime, log }: Context,
  { target, role }: Observed,
  rules: Role['rules'],
  message: string,
): Promise<void> {
  if (!role) return;
  const writing = runtime.kube.patch(guardPath(target), rulesPatch(role, rules), { as: 'json' });
  if (await unless([404, 409], writing)) log.info({ target }, message);
}

async function tidy(
  { runtime: { kube } }: Context,
  { target, workload, cluster }: Observed,
  options: { removeMarks: boolean },
): Promise<void> {
  if (!cluster) return;
  await tidyAfterGuard(kube, target, cluster, options);
  if (!isSettled(target.kind, workload)) await wakeController(kube, target, cluster);
}

async function forgetHandled({ runtime }: Context, { target, workload }: Observed): Promise<void> {
  const patch = conditionalPatch(workload, { annotations: { [KEYS.handled]: null } });
  await unless([404, 409], runtime.kube.patch(pathOf(target), patch, { as: 'json' }));
}

/** With the same `key` and message, several workers record one Event. */
async function warn(
  { runtime }: Context,
  { target }: Observed,
  { reason, message, key }: { reason: string; message: string; key: string },
): Promise<void> {
  const event = { reason, message, warning: true, key: `${key} ${message}` };
  await unless([403, 404], recordEvent(runtime, target, event));
}

/** Says why in an Event, and removes the label so that no worker tries again. */
async function giveUpReplacing(
  context: Context,
  observed: Observed,
  { metadata: { name, namespace, uid } }: Pod,
  why: string,
): Promise<void> {
  const message = `${name} was not replaced: ${why}. To try again, label it again.`;
  await warn(context, observed, { reason: 'NotReplaced', message, key: uid });
  const patch = { metadata: { uid, labels: { [KEYS.replace]: null } } };
  await unless([404, 409, 422], context.runtime.kube.patch(path('pods', namespace, name), patch));
}
