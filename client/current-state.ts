import type { Inspection } from '../core/api/contract.js';
import type { Memo, PodStatus } from '../core/api/status.js';
import { commandLineName, nameOf } from '../core/api/target.js';
import { listOf } from '../core/api/text.js';
import { causeOf } from './errors.js';
import type { RunReport } from './report.js';

/** The report of a run that has ended, corrected for later changes to the workload. */
export function withCurrentState(ended: RunReport, memo: Memo, now: Inspection | Error): RunReport {
  if (now instanceof Error) {
    const warning = `This is how the last ${ended.run.type} ended, and may be out of date. ${causeOf(now)}`;
    return { ...ended, warning };
  }
  const correction = correctionFor(ended, memo, now);
  if (!correction) return { ...ended, held: now.held, pods: currentPods(ended, now) };
  const { total, updated, pods } = now.status;
  const past = `The last ${ended.run.type} ended as ${ended.phase}: ${ended.message}`;
  return {
    ...ended,
    total,
    updated,
    pods,
    inPlace: 0,
    recreated: 0,
    held: now.held,
    notes: [past],
    evidence: undefined,
    ...correction,
    endedAs: ended.phase,
  };
}

type PhaseAndMessage = Pick<RunReport, 'phase' | 'message'>;

/** The phase and message to show in place of the run's own. Undefined while those are still true. */
function correctionFor(ended: RunReport, memo: Memo, now: Inspection): PhaseAndMessage | undefined {
  const { template, upToDate, held, status } = now;
  const isItsTemplate = (memo.template ?? template) === template;
  if (ended.phase === 'RolledBack' && memo.fallback === template) {
    return upToDate && status.total === ended.total ? undefined : describeWorkload(now);
  }
  if (!isItsTemplate) return describeWorkload(now);
  if (ended.phase === 'RolledBack' && now.watched) return afterManagedRollback(ended, now);
  if (ended.phase === 'Succeeded') {
    const hasSkippedPods =
      held && status.updated === ended.updated && status.updated < status.total;
    const isAccurate = status.total === ended.total && (upToDate || hasSkippedPods);
    return isAccurate ? undefined : describeWorkload(now);
  }
  if (ended.step === 0) return isRefusalMoot(memo, now) ? describeWorkload(now) : undefined;
  // With no hold, the workload's own controller goes on from where the run stopped.
  const leftPodsBehind = ended.held || ended.run.type === 'rollout';
  const hasMovedOn = upToDate || status.updated > ended.updated;
  return leftPodsBehind && !held && hasMovedOn ? describeWorkload(now) : undefined;
}

/**
 * A command's refusal says nothing about pods, so it stays true. A worker asks only for the present
 * template, and pods can get that in other ways, as when a Deployment is scaled to zero and back.
 */
function isRefusalMoot(memo: Memo, { upToDate, onTemplate = [], status }: Inspection): boolean {
  return memo.trigger !== undefined && (upToDate || onTemplate.length >= status.total);
}

/** The template that was rolled back is still on the workload, so new pods are made from it. */
function afterManagedRollback(ended: RunReport, now: Inspection): PhaseAndMessage | undefined {
  const { onTemplate = [], target, status } = now;
  if (onTemplate.length === 0) return undefined;
  const message =
    `${onTemplate.length} of ${status.total} run the template that was rolled back: ${listOf(onTemplate)}. ` +
    `Revert it at its source, or try it again with: stayput rollout ${commandLineName(target)}`;
  return { phase: ended.phase, message };
}

function describeWorkload({
  target,
  upToDate,
  problem,
  queued,
  status,
}: Inspection): PhaseAndMessage {
  if (upToDate) return { phase: 'Succeeded', message: `${nameOf(target)} is up to date` };
  if (queued) return { phase: 'Progressing', message: queued };
  if (!problem) return { phase: status.phase, message: status.message };
  return { phase: 'Stalled', message: `${status.message}, and none will start: ${problem}` };
}

/** The pods that there are now, each with what the run did to it. */
function currentPods(ended: RunReport, { status }: Inspection): PodStatus[] {
  if (ended.pods.length === 0) return [];
  const known = new Map(ended.pods.map((pod) => [pod.name, pod]));
  return status.pods.map((pod) => ({
    ...(known.get(pod.name) ?? pod),
    node: pod.node,
    detail: pod.detail,
  }));
}
