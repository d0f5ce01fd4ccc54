import { randomUUID } from 'node:crypto';
import {
  ApplicationFailure,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { type Advance, IGNORED, type SignalName } from '../core/api/contract.js';
import { Refusal } from '../core/api/refusal.js';
import type { SignalRecord } from '../core/api/status.js';
import { type Subject, argumentOf, idOf, titleOf } from '../core/api/subject.js';
import { isAmount } from '../core/progress/steps.js';
import { queryIgnoredSignals, whyIgnored } from './ignored-signals.js';
import { type RunReport, readReport, whyNoAnswer } from './report.js';
import { type Run, describeRun, latestRun } from './runs.js';
import type { Temporal } from './temporal.js';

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

/** Sends the Update of that name. With no answer it sends the signal, which waits for a worker. */
export async function sendSignal(
  temporal: Temporal,
  run: Run,
  name: SignalName,
  payload: Advance = {},
): Promise<Signalled> {
  // The ID makes it count once, also if both the Update and the signal arrive.
  const signed = { ...payload, by: payload.by ?? temporal.user, id: payload.id ?? randomUUID() };
  let record: SignalRecord;
  try {
    record = await temporal.call(
      ({ workflow }) =>
        recordOf(
          workflow
            .getHandle(run.id)
            .executeUpdate<SignalRecord, [Advance]>(name, { args: [signed] }),
        ),
      temporal.workerTimeoutMs / 2,
    );
  } catch (error) {
    // A worker of release 0.1 rejects the Update, and would ignore an `advance` that is signed.
    const isOldWorker = error instanceof WorkflowUpdateFailedError && name === 'advance';
    const { step, to } = payload;
    return sendPlainSignal(temporal, run, name, isOldWorker ? { step, to } : signed);
  }
  const after = await readReport(temporal, await describeRun(temporal, run.id, run.runId));
  return { ...after, signal: name, ignored: noteOn(record) };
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

async function sendPlainSignal(
  temporal: Temporal,
  run: Run,
  name: SignalName,
  payload: Advance,
): Promise<Signalled> {
  const [before, ignoredBefore] = await Promise.all([
    readReport(temporal, run),
    queryIgnoredSignals(temporal, run),
  ]);
  try {
    // With no run ID, the signal still arrives if the run has just continued as new.
    await temporal.call(({ workflow }) => workflow.getHandle(run.id).signal(name, payload));
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  if (before.warning) {
    const { cause, until } = whyNoAnswer(temporal, run);
    const warning = `${cause}. Temporal has the ${name}, which takes effect when ${until}.`;
    return { ...before, signal: name, warning };
  }
  // Temporal answers a query only after the signals that were sent before it.
  const current = await describeRun(temporal, run.id, run.runId);
  const [after, ignoredAfter] = await Promise.all([
    readReport(temporal, current),
    queryIgnoredSignals(temporal, current),
  ]);
  const record = payload.id && after.signals?.findLast(({ id }) => id === payload.id);
  if (record) return { ...after, signal: name, ignored: noteOn(record) };
  const ignored = whyIgnored(
    name,
    { ignored: ignoredBefore, notes: before.notes },
    { ignored: ignoredAfter, notes: after.notes },
  );
  return { ...after, signal: name, ignored };
}

export function checkAdvance({ step, to }: Advance): void {
  if (step !== undefined && !(Number.isSafeInteger(step) && step > 0)) {
    throw new Refusal(`The step must be a number from 1 up (got ${step}).`);
  }
  if (to !== undefined && !isAmount(to)) {
    throw new Refusal(`The partition must be a count, or a percent up to 100% (got ${to}).`);
  }
}
