import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { Refusal } from '../core/api/refusal.js';
import { isByWorker } from '../core/api/run.js';
import type { Memo } from '../core/api/status.js';
import { type Subject, argumentOf, titleOf } from '../core/api/subject.js';
import { untilAcceptedOrClosed } from './acceptance.js';
import { Unreachable } from './errors.js';
import { type RunReport, readReport, reportFromMemo } from './report.js';
import { type Run, type RunKey, isAccepted, latestRun } from './runs.js';
import type { Temporal } from './temporal.js';

export interface StartRequest {
  type: 'rollout' | 'replace' | 'release' | 'scale' | 'fleet';
  id: string;
  subject: Subject;
  request: object;
  memo: Memo;
  /** Attach to a rollout that a worker has started by itself, as if it were the same request. */
  joinsWorker?: boolean;
}

export interface StartOptions {
  /** Stops waiting, by throwing. A run that no worker has begun is withdrawn. */
  signal?: AbortSignal;
}

export interface Started extends RunReport {
  /** The same request was running already, and this is its run. */
  attached: boolean;
}

/** Starts a run, or finds the one of the same request, and returns once it has been accepted. */
export async function start(
  temporal: Temporal,
  wanted: StartRequest,
  { signal }: StartOptions,
  supersede?: (other: Run) => Promise<void>,
): Promise<Started> {
  for (;;) {
    signal?.throwIfAborted();
    const own = await tryToStart(temporal, wanted);
    if (own) {
      const run = await untilAcceptedOrClosed(temporal, own, { own: true, signal });
      return { ...(await acceptedReport(temporal, run)), attached: false };
    }
    const latest = await latestRun(temporal, wanted.id);
    if (latest?.state !== 'Running') continue;
    // Until it is accepted, another client's run may have no fingerprint, or may yet be refused.
    const other = await untilAcceptedOrClosed(temporal, latest, { own: false, signal });
    if (isSameRequest(wanted, other)) {
      return { ...(await acceptedReport(temporal, other)), attached: true };
    }
    if (other.state !== 'Running') continue;
    if (!supersede) throw new Refusal(busyMessage(wanted, other));
    await supersede(other);
  }
}

function isSameRequest({ type, memo, joinsWorker }: StartRequest, other: Run): boolean {
  if (other.type !== type) return false;
  const isWorkers = isByWorker(other) && other.memo.repair === undefined;
  return other.memo.request === memo.request || (joinsWorker === true && isWorkers);
}

async function tryToStart(temporal: Temporal, wanted: StartRequest): Promise<RunKey | undefined> {
  const { type, id, subject, request, memo } = wanted;
  try {
    const { firstExecutionRunId } = await temporal.call(({ workflow }) =>
      workflow.start(type, {
        workflowId: id,
        taskQueue: temporal.taskQueue,
        args: [request],
        memo: { ...memo, startedBy: temporal.user },
        staticSummary: `${type} ${titleOf(subject)}`,
      }),
    );
    return { id, runId: firstExecutionRunId };
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
    throw error;
  }
}

async function acceptedReport(temporal: Temporal, run: Run): Promise<RunReport> {
  const report = await readReport(temporal, run);
  if (report.phase === 'Refused') {
    throw new Refusal(report.message, report.unconfirmedClaims, report.claimUids);
  }
  if (report.phase === 'Failed' && !isAccepted(run)) throw new Unreachable(report.message);
  return report;
}

function busyMessage({ type, subject }: StartRequest, other: Run): string {
  const { phase, message } = reportFromMemo(other);
  const which = other.type === type ? `A different ${type}` : `A ${other.type}`;
  const change = other.memo.change ? ` (${other.memo.change})` : '';
  const target = argumentOf(subject);
  const remedy =
    other.type === 'scale'
      ? `Watch it with: stayput status ${target} --watch`
      : `${type === 'rollout' ? 'Replace it by adding --supersede, or roll' : 'Wait for it, or roll'} it back with: stayput abort ${target}`;
  return `${which} of ${titleOf(subject)} is running${change}. It is ${phase}: ${message.replace(/\.$/, '')}. ${remedy}`;
}
