import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { type Advance, IGNORED, type SignalName } from '../core/api/contract.js';
import { Refusal } from '../core/api/refusal.js';
import type { SignalRecord } from '../core/api/status.js';
import { isAmount } from '../core/api/steps.js';
import { type Subject, argumentOf, idOf, titleOf } from '../core/api/subject.js';
import { POLL_MS } from './follow.js';
import { type RunReport, readReport } from './report.js';
import { type Run, describeRun, latestRun } from './runs.js';
import type { Temporal } from './temporal.js';
import { obstacleOf } from './workers.js';

/** The status just after the signal. */
export interface Signalled extends RunReport {
  signal: SignalName;
  /** The run's note on why the signal had no effect. */
  ignored?: string;
}

export async function signal(
  temporal: Temporal,
  subject: Subject,
  name: SignalName,
  payload?: Advance,
): Promise<Signalled> {
  checkAdvance(payload ?? {});
  const run = await latestRun(temporal, idOf(temporal.taskQueue, subject));
  if (run?.state === 'Running') return sendSignal(temporal, run, name, payload);
  const undo = name === 'abort' && !('fleet' in subject);
  const advice = undo
    ? `Return to the previous revision with: stayput undo ${argumentOf(subject)}`
    : `See: stayput status ${argumentOf(subject)}`;
  throw new Refusal(`No rollout of ${titleOf(subject)} is running. ${advice}`);
}

/** Sends the Update of that name, which answers whether it counted. */
export async function sendSignal(
  temporal: Temporal,
  run: Run,
  name: SignalName,
  payload: Advance = {},
): Promise<Signalled> {
  const signed = { ...payload, by: payload.by ?? temporal.user, id: payload.id ?? randomUUID() };
  // With no run ID, it also arrives if the run has just continued as new or been reset.
  const handle = temporal.client.workflow.getHandle(run.id);
  const update = (): Promise<SignalRecord> =>
    recordOf(handle.executeUpdate(name, { args: [signed] }));
  const record = await temporal
    .call(update, temporal.workerTimeoutMs / 2)
    .catch(() => storeSignal(temporal, run, name, signed));
  const after = await describeRun(temporal, run.id, run.runId);
  const report = { ...(await readReport(temporal, after)), signal: name };
  if (record) return { ...report, ignored: noteOn(record) };
  if (after.state !== 'Running') {
    return { ...report, ignored: `${name} ignored: the run has ended` };
  }
  // A signal makes Temporal count a failing task's attempts anew, so only `run` has the count.
  const { cause, until } = obstacleOf(temporal, run);
  return {
    ...report,
    warning: `${cause}. Temporal has the ${name}, which takes effect when ${until}.`,
  };
}

/**
 * Temporal drops an Update that no worker takes, but keeps a signal until one does. Both have the
 * same `id`, so only one counts. Returns the run's answer, if one comes soon.
 */
async function storeSignal(
  temporal: Temporal,
  { id, runId }: Run,
  name: SignalName,
  payload: Advance,
): Promise<SignalRecord | undefined> {
  try {
    await temporal.call(({ workflow }) => workflow.getHandle(id).signal(name, payload));
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  const deadline = Date.now() + temporal.workerTimeoutMs / 2;
  for (;;) {
    const { state, memo } = await describeRun(temporal, id, runId);
    const record = memo.status?.signals?.findLast((each) => each.id === payload.id);
    if (record || state !== 'Running' || Date.now() > deadline) return record;
    await sleep(POLL_MS);
  }
}

/** The answer of a signal's Update, which fails if the signal had no effect. */
export async function recordOf<T>(update: Promise<T>): Promise<T | SignalRecord> {
  try {
    return await update;
  } catch (error) {
    const cause = error instanceof WorkflowUpdateFailedError ? error.cause : undefined;
    if (!(cause instanceof ApplicationFailure) || cause.type !== IGNORED) throw error;
    return cause.details?.[0] as SignalRecord;
  }
}

/** Why the signal had no effect, if it had none. */
export function noteOn({ name, counted, why }: SignalRecord): string | undefined {
  return counted ? undefined : `${name} ignored: ${why}`;
}

export function checkAdvance({ step, to }: Advance): void {
  if (step !== undefined && !(Number.isSafeInteger(step) && step > 0)) {
    throw new Refusal(`The step must be a number from 1 up (got ${step}).`);
  }
  if (to !== undefined && !isAmount(to)) {
    throw new Refusal(`The partition must be a count, or a percent up to 100% (got ${to}).`);
  }
}
