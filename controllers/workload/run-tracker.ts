import type { InjectedSinks } from '@temporalio/worker';
import { findRuns, latestRun, latestRunMatching, quoted } from '../../client/runs.js';
import { readMemo } from '../../client/stored.js';
import type { Temporal } from '../../client/temporal.js';
import { type Run, isAccepted, isByWorker } from '../../core/api/run.js';
import { type Memo, summaryOfStatus } from '../../core/api/status.js';
import { type Subject, subjectOfId } from '../../core/api/subject.js';
import { type Target, lockId } from '../../core/api/target.js';
import { type Cached, type Observed, type Runs, isKeptBy } from '../../core/managed/observed.js';
import { readManaged } from '../../core/options/managed.js';
import { storedHold } from '../../core/stored/read-hold.js';
import type { StatusSinks } from '../../workflows/reporting.js';

interface Entry {
  target: Target;
  /** Temporal's last answer. */
  runs?: Runs;
  /** The result of `signsOfRuns` when Temporal was asked. Only a new sign is a reason to ask again. */
  explained?: Set<string>;
  /** From this worker's last workflow task. It can be later than the memo, which skips some changes. */
  heard?: { runId: string; memo: Memo };
}

/** `shouldAsk`: the run may have closed, and nothing else would tell. */
type Listener = (target: Target, shouldAsk?: boolean) => void;

/**
 * A cache of each workload's runs, so that a reconcile never waits for Temporal. An answer is kept
 * until the cluster shows a sign of another run, and this worker's sink keeps its status current.
 */
export class RunTracker {
  private readonly entries = new Map<string, Entry>();
  private listener?: Listener;
  private hasListed = false;

  readonly sinks: InjectedSinks<StatusSinks> = {
    rolloutObject: {
      statusChanged: {
        fn: ({ workflowId, runId, memo, historyLength }, status) => {
          const target = this.targetOf(workflowId, subjectOfId(this.taskQueue, workflowId, memo));
          if (target) this.hear(target, runId, readMemo({ ...memo, status, historyLength }));
        },
      },
    },
  };

  constructor(private readonly taskQueue: string) {}

  listen(listener: Listener): void {
    this.listener = listener;
  }

  /** An activity has learned that its workflow no longer knows it, as after a termination. */
  abandoned(workflowId: string, target: Target): void {
    if (this.entries.has(workflowId)) this.listener?.(target, true);
  }

  read(cached: Cached): Pick<Observed, 'runs' | 'mayHaveOpenRun'> & { lastKnown?: Runs } {
    const { runs, explained, heard } = this.entries.get(this.idOf(cached.target)) ?? {};
    const isOpen = runs?.latest?.state === 'Running';
    // Whoever changes the spec may have started a run too, but not beside one that is open.
    const signs = signsOfRuns(cached, heard, { withSpec: !isOpen });
    if (runs && signs.every((sign) => explained?.has(sign))) {
      const latest = runs.latest && withLatestStatus(runs.latest, cached, heard);
      const reported = latest && isReported(latest) ? latest : runs.reported;
      return { runs: { ...runs, latest, reported }, lastKnown: runs, mayHaveOpenRun: false };
    }
    const { object, worker } = cached;
    const isShownOpen = isKeptBy(object, worker) && object?.status?.workflow?.state === 'Running';
    const isNews = heard !== undefined && !explained?.has(signOf(heard.runId));
    const isHeld = storedHold(cached) !== undefined;
    return { lastKnown: runs, mayHaveOpenRun: isOpen || isShownOpen || isNews || isHeld };
  }

  /** Asks Temporal. Earlier runs are searched for only if the latest is not the one that matters. */
  async ask(temporal: Temporal, cached: Cached): Promise<void> {
    const id = this.idOf(cached.target);
    const entry = this.entryOf(cached.target);
    const signs = signsOfRuns(cached, entry.heard, { withSpec: true });
    const createdAt = Date.parse(cached.workload.metadata.creationTimestamp);
    const ofThisWorkload = (run: Run | undefined): Run | undefined =>
      Date.parse(run?.closedAt ?? '') < createdAt ? undefined : run;
    const latest = ofThisWorkload(await latestRun(temporal, id));
    const find = async (matches: (run: Run) => boolean): Promise<Run | undefined> => {
      if (!latest || matches(latest)) return latest;
      if (latest.state === 'Running') return undefined;
      return ofThisWorkload(await latestRunMatching(temporal, id, matches));
    };
    const [reported, lastRollout] = await Promise.all([
      find(isReported),
      readManaged(cached) && find(({ type }) => type === 'rollout'),
    ]);
    const own = latest ? [latest.firstRunId, latest.runId] : [];
    const closed = latest && latest.state !== 'Running' ? [signOf(latest.runId, 'closed')] : [];
    entry.runs = { latest, reported, lastRollout };
    entry.explained = new Set([...signs, ...own.map((runId) => signOf(runId)), ...closed]);
  }

  /**
   * No sink tells of a termination, or of a change whose worker died before it wrote the Rollout
   * object. One list finds both, however many runs are open. Returns how many were known to be.
   */
  async checkOpenRuns(temporal: Temporal): Promise<number> {
    const open = [...this.entries.values()].filter(({ runs }) => runs?.latest?.state === 'Running');
    if (open.length === 0 && this.hasListed) return 0;
    const filter = `TaskQueue = ${quoted(this.taskQueue)} AND ExecutionStatus = 'Running'`;
    const listed = await findRuns(temporal, filter, Infinity, () => true);
    // At a worker's start, a run that has no hold and no Rollout object shows nowhere else.
    for (const { id, subject } of this.hasListed ? [] : listed) {
      const target = this.targetOf(id, subject);
      if (target) this.listener?.(target, true);
    }
    this.hasListed = true;
    const memos = new Map(listed.map(({ runId, memo }) => [runId, memo]));
    for (const { target, runs } of open) {
      if (runs?.latest?.state !== 'Running') continue;
      const memo = memos.get(runs.latest.runId);
      if (!memo) this.listener?.(target, true);
      else if (lengthOf(memo) > lengthOf(runs.latest.memo)) {
        runs.latest = { ...runs.latest, memo };
        this.listener?.(target);
      }
    }
    return open.length;
  }

  /** Returns whether a run was known to be open. */
  forget(target: Target): boolean {
    const { runs } = this.entries.get(this.idOf(target)) ?? {};
    this.entries.delete(this.idOf(target));
    return runs?.latest?.state === 'Running';
  }

  private hear(target: Target, runId: string, memo: Memo): void {
    // A command's request that is refused must leave no trace.
    const matters = this.entries.has(this.idOf(target)) || (memo.status?.step ?? 0) > 0;
    if (!matters || !this.listener) return;
    this.entryOf(target).heard = { runId, memo };
    this.listener(target);
  }

  private entryOf(target: Target): Entry {
    const entry = this.entries.get(this.idOf(target)) ?? { target };
    this.entries.set(this.idOf(target), entry);
    return entry;
  }

  private idOf(target: Target): string {
    return lockId(this.taskQueue, target);
  }

  /** Undefined for a fleet or a `scale`, which do not have the workload's workflow ID. */
  private targetOf(workflowId: string, subject: Subject | undefined): Target | undefined {
    return subject && 'kind' in subject && this.idOf(subject) === workflowId ? subject : undefined;
  }
}

function isReported(run: Run): boolean {
  return isAccepted(run) || isByWorker(run);
}

function signOf(runId: string, state: 'exists' | 'closed' = 'exists'): string {
  return `run ${runId} ${state}`;
}

/** What suggests that Temporal has a run, or has closed one. */
function signsOfRuns(
  cached: Cached,
  heard: Entry['heard'],
  { withSpec }: { withSpec: boolean },
): string[] {
  const { uid, generation } = cached.workload.metadata;
  const shown = cached.object?.status?.workflow;
  const runIds = [storedHold(cached)?.rollout, heard?.runId, shown?.runId];
  return [
    ...runIds.filter((runId) => runId !== undefined).map((runId) => signOf(runId)),
    ...(shown && shown.state !== 'Running' ? [signOf(shown.runId, 'closed')] : []),
    ...(withSpec ? [`spec ${uid} ${generation} ${readManaged(cached)?.source}`] : []),
  ];
}

function lengthOf({ historyLength = 0 }: { historyLength?: number }): number {
  return historyLength;
}

/**
 * Each workflow task is run by one worker, which alone hears its statuses, and the others learn them
 * from the Rollout object. So of two statuses of one task, the one that was heard is the later.
 */
function withLatestStatus(run: Run, { object }: Cached, heard: Entry['heard']): Run {
  if (run.state !== 'Running') return run;
  const memos = [run.memo];
  const { workflow, phase, signals = [], change, reason, startedBy } = object?.status ?? {};
  if (object?.status && workflow?.runId === run.runId && phase !== 'Queued') {
    const own = signals.filter((each) => each.run === run.firstRunId);
    const status = summaryOfStatus({ ...object.status, signals: own } as Required<Memo>['status']);
    const { historyLength } = workflow;
    memos.push({
      ...run.memo,
      status,
      pods: object.status.pods,
      change,
      reason,
      startedBy,
      historyLength,
    });
  }
  if (heard?.runId === run.runId) memos.push(heard.memo);
  const memo = memos.reduce((latest, each) => (lengthOf(each) >= lengthOf(latest) ? each : latest));
  return { ...run, memo };
}
