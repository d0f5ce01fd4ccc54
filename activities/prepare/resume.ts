/* A run that goes on with a rollout which has begun. It takes the template from the cluster, and applies no change. */
import { activityInfo } from '@temporalio/activity';
import { type Progress, initialProgress } from '../../core/api/progress.js';
import { type SpecRequest, requestFingerprint } from '../../core/api/spec.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { templateKey } from '../../core/objects/template.js';
import { readManaged } from '../../core/options/managed.js';
import type { PolicyReading } from '../../core/options/policy-reading.js';
import { settingsOf } from '../../core/options/settings.js';
import { initialDesiredState } from '../../core/planner/initial-state.js';
import { planPods } from '../../core/planner/plan-pods.js';
import { PlannerInput } from '../../core/planner/planner-input.js';
import { SETTLING_MS } from '../../core/planner/predecessors.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { caughtUp } from '../../core/progress/resume.js';
import { handledOf } from '../../core/stored/handled.js';
import { parseHold } from '../../core/stored/hold-annotation.js';
import { type Hold, NO_WRITER, strategyToHandBack } from '../../core/stored/hold.js';
import { isPreviousTemplate } from '../../core/stored/previous.js';
import { storedHold } from '../../core/stored/read-hold.js';
import { recordedCalls } from '../history/read.js';
import { pinPolicyFor } from '../pins/rollout.js';
import { optionsOfRun } from '../run-options.js';
import type { Runtime } from '../runtime.js';
import { type Prepared, initialStatusOf, memoOf } from './prepared.js';
import {
  type Caller,
  newStart,
  refuseAnothers,
  refuseBadHooksAndChecks,
} from './request-context.js';

/** How far the caller's own workflow had come, if it has held the workload before it was reset. */
export function ownProgress(cluster: ClusterState, caller: Caller): Progress | undefined {
  if (caller.holdsAgain) return undefined;
  const known = caller.progress ?? initialProgress();
  const hold = storedHold(cluster);
  if (hold?.rollout !== caller.rollout) return caller.resumes ? known : undefined;
  // The runs of a cron schedule or a retry policy share one ID, and each is a rollout of its own.
  const hasEnded = hold.writer === NO_WRITER || hold.progress?.superseded;
  if (hasEnded && !caller.resumes) return undefined;
  const progress = caughtUp(known, hold.progress);
  const abort = progress.abort ?? (hold.rollingBack ? 'aborted before a reset' : undefined);
  const template = progress.template ?? hold.template;
  const isComplete = abort === progress.abort && template === progress.template;
  return isComplete ? progress : { ...progress, abort, template, revision: progress.revision + 1 };
}

export async function resumeRollout(
  runtime: Runtime,
  cluster: ClusterState,
  policies: PolicyReading,
  request: SpecRequest,
  caller: Caller,
  progress: Progress,
): Promise<Prepared> {
  const { target, change, ignoreWorkloadOptions, ...written } = request;
  // Whoever has taken the workload over since prevails.
  delete written.takeOver;
  const hold = holdOfRollout(cluster, caller, progress);
  const lastHold = hold ?? (await holdInHistory(caller));
  refuseAnothers(runtime, cluster, target);
  const goesBack =
    caller.byWorker?.repairs ||
    change?.revision === 'previous' ||
    isPreviousTemplate(cluster, progress.template) ||
    (lastHold && templateKey(lastHold.good) === progress.template);
  const { options, optionsFrom, notes } = optionsOfRun(runtime, cluster, policies, {
    run: goesBack ? 'revert' : 'rollout',
    written,
    ignoreWorkloadOptions,
    byWorker: caller.byWorker !== undefined,
    kept: caller.options,
  });
  const [pins, start] = await Promise.all([
    pinPolicyFor(runtime.kube, target, options.pin),
    lastHold?.start ?? newStart(runtime, cluster, caller.rollout),
    refuseBadHooksAndChecks(runtime, options, target, cluster.workload.spec.template),
  ]);
  const group = ignoreWorkloadOptions ? undefined : readManaged(cluster)?.options?.group;
  const purpose = { kind: 'rollout', group } as const;
  const desired: DesiredState = {
    ...initialDesiredState(cluster, { target, purpose, options, rollout: caller.rollout, start }),
    ...(lastHold && askedWith(lastHold, progress)),
    ...(hold ? whileHeld(hold, caller) : afterHold(cluster, progress)),
    pin: pins.policy,
    settledAt: options.after?.length ? Date.parse(caller.startedAt) + SETTLING_MS : undefined,
  };
  const plan = planPods(new PlannerInput(cluster, desired, hold));
  const asked = plan.input.templates.get(progress.template ?? '');
  const { memo, previousRevision, configNote } =
    lastHold && asked ? memoOf(plan, lastHold, lastHold.good, asked) : {};
  return {
    ...initialStatusOf(plan, true),
    memo: {
      target,
      template: progress.template,
      ...memo,
      request: requestFingerprint(request),
      reason: options.reason,
      ...(!caller.options && { settings: settingsOf(target.kind, cluster) }),
    },
    optionsFrom,
    notes,
    resumes: true,
    progress,
    lastHold,
    held: hold !== undefined,
    recordsPins: pins.record === 'always',
    previousRevision,
    configNote,
  };
}

/** Another workflow's hold counts only for a rollback, which takes it over. */
function holdOfRollout(
  cluster: ClusterState,
  caller: Caller,
  progress: Progress,
): Hold | undefined {
  const hold = storedHold(cluster);
  if (!hold || hold.rollout === caller.rollout) return hold;
  const isSameTemplate = [hold.template, ...hold.abandoned].includes(progress.template ?? '');
  return isSameTemplate && progress.abort !== undefined ? hold : undefined;
}

/** If the annotation has gone, only this still has the last good template and the own strategy. */
async function holdInHistory({ askedIn = '' }: Caller): Promise<Hold | undefined> {
  const workflowId = activityInfo().workflowExecution?.workflowId ?? '';
  const calls = await recordedCalls({ workflowId, runId: askedIn }, 'holdWorkload');
  const write = calls.at(-1)?.args[1] as HoldWrite | undefined;
  return parseHold(JSON.stringify(write?.hold)).value;
}

function askedWith(hold: Hold, { template = hold.template }: Progress): Partial<DesiredState> {
  const strategies = [hold.strategy, strategyToHandBack(hold)];
  return { holder: hold.holder, request: { template, strategies } };
}

function whileHeld(hold: Hold, { rollout }: Caller): Partial<DesiredState> {
  return { template: hold.template, rollingBack: hold.rollout === rollout && !!hold.rollingBack };
}

/** The workload was handed back, or someone has removed its hold. The planner tells which. */
function afterHold({ workload }: ClusterState, progress: Progress): Partial<DesiredState> {
  const present = templateKey(workload.spec.template);
  const isRolledBack = present !== progress.template || handledOf(workload)?.rejected === true;
  return progress.abort !== undefined && isRolledBack
    ? { template: present, rollingBack: true }
    : { template: progress.template ?? present };
}
