import pLimit from 'p-limit';
import type { Revision } from '../core/api/contract.js';
import { type Target, lockId } from '../core/api/target.js';
import { withCurrentState } from './current-state.js';
import { Unreachable } from './errors.js';
import { type RunReport, reportFromMemo } from './report.js';
import { type Run, findRuns, latestRun, quoted, wasWithdrawn } from './runs.js';
import { runShortWorkflow, tryToInspect } from './short-workflow.js';
import type { Temporal } from './temporal.js';

/** A run's report without its pods or members. */
export type Listed = Omit<RunReport, 'pods'>;

export interface ListOptions {
  /** Only workloads in this Kubernetes namespace. */
  namespace?: string;
  running?: boolean;
  /** Earlier runs too, not only the latest of each workload. */
  all?: boolean;
  limit?: number;
}

export interface History {
  target: Target;
  /** Oldest first, as far as Kubernetes keeps them. */
  revisions: Revision[];
  /** Newest first, as far as Temporal keeps them, each with the revision of its template. */
  runs: (Listed & { revision?: number })[];
}

const LISTED_TYPES = "'rollout', 'replace', 'release', 'scale', 'fleet'";
export const DEFAULT_LIMIT = 100;
const CONCURRENT_INSPECTIONS = 8;

export async function list(temporal: Temporal, options: ListOptions): Promise<Listed[]> {
  const { namespace, running, all, limit = DEFAULT_LIMIT } = options;
  const filter = [
    `TaskQueue = ${quoted(temporal.taskQueue)}`,
    `WorkflowType IN (${LISTED_TYPES})`,
    ...(running ? ["ExecutionStatus = 'Running'"] : []),
  ];
  const seen = new Set<string>();
  const isListed = (run: Run): boolean => {
    const elsewhere = namespace && reportFromMemo(run).target?.namespace !== namespace;
    if (elsewhere || wasWithdrawn(run) || (!all && seen.has(run.id))) return false;
    seen.add(run.id);
    return true;
  };
  const runs = await findRuns(temporal, filter.join(' AND '), limit, isListed);
  return (await currentReports(temporal, runs)).map(withoutPods);
}

/** Each workload's newest run, if it has ended, is compared with the workload as it is now. */
function currentReports(temporal: Temporal, runs: Run[]): Promise<RunReport[]> {
  const described = new Set<string>();
  let outage: Unreachable | undefined;
  const reportOn = async (run: Run): Promise<RunReport> => {
    const report = reportFromMemo(run);
    if (!report.target || run.type === 'scale' || described.has(run.id)) return report;
    described.add(run.id);
    if (run.state === 'Running') return report;
    const now = outage ?? (await tryToInspect(temporal, report.target));
    if (now instanceof Unreachable) outage = now;
    return withCurrentState(report, run.memo, now);
  };
  const limit = pLimit(CONCURRENT_INSPECTIONS);
  return Promise.all(runs.map((run) => limit(reportOn, run)));
}

export async function history(temporal: Temporal, target: Target): Promise<History> {
  const id = lockId(temporal.taskQueue, target);
  const { revisions } = await runShortWorkflow(temporal, 'inspect', { target });
  // Temporal's visibility store lags, so the latest run is read directly.
  const latest = await latestRun(temporal, id);
  const isEarlier = (run: Run): boolean => run.runId !== latest?.runId;
  const earlier = await findRuns(temporal, `WorkflowId = ${quoted(id)}`, DEFAULT_LIMIT, isEarlier);
  const runs = [...(latest ? [latest] : []), ...earlier]
    .filter((run) => !wasWithdrawn(run))
    .map((run) => ({
      ...withoutPods(reportFromMemo(run)),
      revision: revisions.find(({ template }) => template === run.memo.template)?.revision,
    }));
  return { target, revisions: revisions.toSorted((a, b) => a.revision - b.revision), runs };
}

function withoutPods(whole: RunReport): Listed {
  const report: Listed & { pods?: unknown } = { ...whole };
  delete report.pods;
  delete report.members;
  return report;
}
