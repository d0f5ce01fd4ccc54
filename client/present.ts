import type { Inspection } from '../core/api/contract.js';
import { Refusal } from '../core/api/refusal.js';
import type { Memo, PodStatus } from '../core/api/status.js';
import { type Target, commandLineName, nameOf } from '../core/api/target.js';
import { listOf } from '../core/api/text.js';
import { ask } from './ask.js';
import { Unreachable, causeOf } from './errors.js';
import type { RunReport } from './report.js';
import type { Temporal } from './temporal.js';

/** The workload as it is now, or why that cannot be known. */
export async function tryToInspect(
  temporal: Temporal,
  target: Target,
): Promise<Inspection | Refusal | Unreachable> {
  try {
    return await ask(temporal, 'inspect', { target });
  } catch (error) {
    if (error instanceof Refusal || error instanceof Unreachable) return error;
    throw error;
  }
}

/** The report of a run that has ended, corrected for whatever has become of the workload since. */
export function asItIsNow(ended: RunReport, memo: Memo, now: Inspection | Error): RunReport {
  if (now instanceof Error) {
    const warning = `This is how the last ${ended.run.type} ended, and may be out of date. ${causeOf(now)}`;
    return { ...ended, warning };
  }
  const verdict = verdictOn(ended, memo, now);
  if (!verdict) return { ...ended, held: now.held, pods: samePodsNow(ended, now) };
  const { total, updated, pods } = now.status;
  const past = `The last ${ended.run.type} ended as ${ended.phase}: ${ended.message}`;
  return {
    ...ended,
    ...{ total, updated, pods, inPlace: 0, recreated: 0, held: now.held, notes: [past] },
    ...verdict,
    endedAs: ended.phase,
  };
}

type Verdict = Pick<RunReport, 'phase' | 'message'>;

/** Undefined while the run's own words are still true. */
function verdictOn(ended: RunReport, memo: Memo, now: Inspection): Verdict | undefined {
  const { template, upToDate, held, status } = now;
  const isItsTemplate = (memo.template ?? template) === template;
  if (ended.phase === 'RolledBack' && memo.fallback === template) {
    return upToDate && status.total === ended.total ? undefined : standing(now);
  }
  if (!isItsTemplate) return standing(now);
  if (ended.phase === 'RolledBack' && now.watched) return sinceWatchedRollback(ended, now);
  if (ended.phase === 'Succeeded') {
    const leftOut = held && status.updated === ended.updated && status.updated < status.total;
    const isTrue = status.total === ended.total && (upToDate || leftOut);
    return isTrue ? undefined : standing(now);
  }
  // A refusal describes no pod. Any other ending is past once someone else has finished the job.
  return ended.step > 0 && upToDate && ended.held && !held ? standing(now) : undefined;
}

/** The template that was rolled back is still on the workload, so new pods are made from it. */
function sinceWatchedRollback(ended: RunReport, now: Inspection): Verdict | undefined {
  const { onTemplate = [], target, status } = now;
  if (onTemplate.length === 0) return undefined;
  const message =
    `${onTemplate.length} of ${status.total} run the template that was rolled back: ${listOf(onTemplate)}. ` +
    `Revert it at its source, or try it again with: stayput rollout ${commandLineName(target)}`;
  return { phase: ended.phase, message };
}

function standing({ target, upToDate, problem, status }: Inspection): Verdict {
  if (upToDate) return { phase: 'Succeeded', message: `${nameOf(target)} is up to date` };
  if (!problem) return { phase: status.phase, message: status.message };
  return { phase: 'Stalled', message: `${status.message}, and none will start: ${problem}` };
}

/** The pods that there are now, each with what the run did to it. */
function samePodsNow(ended: RunReport, { status }: Inspection): PodStatus[] {
  if (ended.pods.length === 0) return [];
  const known = new Map(ended.pods.map((pod) => [pod.name, pod]));
  return status.pods.map((pod) => ({
    ...(known.get(pod.name) ?? pod),
    node: pod.node,
    detail: pod.detail,
  }));
}
