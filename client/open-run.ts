/* What the memo of an open run cannot say: whether a worker is alive, and a large workload's pods. */
import type { Inspection } from '../core/api/contract.js';
import type { Memo, PodStatus } from '../core/api/status.js';
import { type RunReport, reportFromMemo } from './report.js';
import type { Run } from './runs.js';
import { tryToInspect } from './short-workflow.js';
import type { Temporal } from './temporal.js';
import { findObstacle } from './workers.js';

/** `seen` has the pods of an earlier report of the same run. */
export async function readOpenRun(
  temporal: Temporal,
  run: Run,
  seen: PodStatus[] = [],
): Promise<RunReport> {
  const report = withPods(reportFromMemo(run), seen);
  const obstacle = await findObstacle(temporal, run);
  if (obstacle) {
    const warning = `${obstacle.cause}. This is the last status recorded; the ${run.type} goes on when ${obstacle.until}.`;
    return { ...report, warning };
  }
  if (!report.target || !memoOmitsPods(run)) return report;
  const inspection = await tryToInspect(temporal, report.target);
  if (inspection instanceof Error) return report;
  return withPods(reportFromMemo(run), podsOfRollout(inspection, run.memo, seen));
}

/** Only a rollout counts, since an inspection compares pods with a template. */
export function memoOmitsPods({ type, memo: { pods = [], status } }: Run): boolean {
  return type === 'rollout' && pods.length < (status?.total ?? 0);
}

/** Adds the pods that a report lacks. Where both have a pod, the report's own status is kept. */
export function withPods(report: RunReport, all: PodStatus[]): RunReport {
  if (report.pods.length >= report.total) return report;
  const byName = new Map([...all, ...report.pods].map((pod) => [pod.name, pod]));
  return { ...report, pods: [...byName.values()] };
}

/** The inspected pods as the rollout would list them, where Updated means on its new template. */
export function podsOfRollout(
  { template, status: { pods } }: Inspection,
  memo: Memo,
  seen: PodStatus[],
): PodStatus[] {
  // Just after a reset the memo names no template.
  if (template !== (memo.template ?? template)) {
    return template === memo.fallback ? pods.map(inRollback) : [];
  }
  // The cluster does not record how a pod was updated, but the memo did while that went on.
  const updates = new Map(
    seen.filter((pod) => pod.state !== 'Pending').map((pod) => [pod.name, pod]),
  );
  return pods.map((pod) => {
    const { method, why } = (pod.state === 'Updated' && updates.get(pod.name)) || pod;
    return { ...pod, method, why };
  });
}

function inRollback(pod: PodStatus): PodStatus {
  if (pod.state === 'Pending') return { ...pod, state: 'Updated', why: `to roll back: ${pod.why}` };
  if (pod.state !== 'Updated') return pod;
  return { ...pod, state: 'Pending', why: 'it runs the last good template' };
}
