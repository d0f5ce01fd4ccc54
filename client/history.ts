import pLimit from 'p-limit';
import type { Revision } from '../core/api/contract.js';
import { type Target, lockId } from '../core/api/target.js';
import { ask } from './ask.js';
import { Unreachable } from './errors.js';
import { asItIsNow, tryToInspect } from './present.js';
import { type RunReport, briefReport } from './report.js';
import { type Run, findRuns, latestRun, quoted, wasWithdrawn } from './runs.js';
import type { Temporal } from './temporal.js';

/** A run as its memo has it. */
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

const LONG_TYPES = "'rollout', 'replace', 'release', 'scale', 'fleet'";
const LIMIT = 100;
const INSPECTIONS_AT_ONCE = 8;

export async function list(temporal: Temporal, options: ListOptions): Promise<Listed[]> {
  const { namespace, running, all, limit = LIMIT } = options;
  const filter = [
    `TaskQueue = ${quoted(temporal.taskQueue)}`,
    `WorkflowType IN (${LONG_TYPES})`,
    ...(running ? ["ExecutionStatus = 'Running'"] : []),
  ];
  const seen = new Set<string>();
  const counts = (run: Run): boolean => {
    const elsewhere = namespace && briefReport(run).target?.namespace !== namespace;
    if (elsewhere || wasWithdrawn(run) || (!all && seen.has(run.id))) return false;
    seen.add(run.id);
    return true;
  };
  const runs = await findRuns(temporal, filter.join(' AND '), limit, counts);
  return (await withPresentState(temporal, runs)).map(withoutPods);
}

/** Each workload's newest run, if it has ended, is compared with the workload as it is now. */
function withPresentState(temporal: Temporal, runs: Run[]): Promise<RunReport[]> {
  const described = new Set<string>();
  let outage: Unreachable | undefined;
  const reportOn = async (run: Run): Promise<RunReport> => {
    const report = briefReport(run);
    if (!report.target || run.type === 'scale' || described.has(run.id)) return report;
    described.add(run.id);
    if (run.state === 'Running') return report;
    const now = outage ?? (await tryToInspect(temporal, report.target));
    if (now instanceof Unreachable) outage = now;
    return asItIsNow(report, run.memo, now);
  };
  const limit = pLimit(INSPECTIONS_AT_ONCE);
  return Promise.all(runs.map((run) => limit(reportOn, run)));
}

export async function history(temporal: Temporal, target: Target): Promise<History> {
  const id = lockId(temporal.taskQueue, target);
  const { revisions } = await ask(temporal, 'inspect', { target });
  // Visibility lags, and the run that has just ended is the one most asked about.
  const latest = await latestRun(temporal, id);
  const isEarlier = (run: Run): boolean => run.runId !== latest?.runId;
  const earlier = await findRuns(temporal, `WorkflowId = ${quoted(id)}`, LIMIT, isEarlier);
  const runs = [...(latest ? [latest] : []), ...earlier]
    .filter((run) => !wasWithdrawn(run))
    .map((run) => ({
      ...withoutPods(briefReport(run)),
      revision: revisions.find(({ template }) => template === run.memo.template)?.revision,
    }));
  return { target, revisions: revisions.toSorted((a, b) => a.revision - b.revision), runs };
}

function withoutPods(whole: RunReport): Listed {
  const report: Listed & { pods?: unknown } = { ...whole };
  delete report.pods;
  return report;
}
