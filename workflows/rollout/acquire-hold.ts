import {
  ActivityFailure,
  type ActivityOptions,
  CancellationScope,
  condition,
  isCancellation,
  patched,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { Prepared } from '../../activities/prepare/prepared.js';
import type { Status } from '../../core/api/status.js';
import { plainText } from '../../core/api/text.js';
import { describeImmutableFields } from '../../core/progress/describe-immutable-fields.js';
import type { Hold } from '../../core/stored/hold.js';
import { BEST_EFFORT, BRIEFLY, activity } from '../activities.js';
import { causeOf, orRefuse, refusalFacts } from '../ending.js';
import { BETWEEN_ATTEMPTS, unlessStopped } from '../interrupt.js';
import { prePull } from './pre-pull.js';
import { restoreSnapshot } from './restore-workload.js';
import type { RolloutState } from './state.js';
import type { StatusPublisher } from './status-publisher.js';

/** Checks the run's request against the cluster. */
export type Prepare = (options?: ActivityOptions, lastHold?: Hold) => Promise<Prepared>;

/** Why the hold could not be written again. */
export interface HoldRefusal {
  message: string;
  workloadMissing: boolean;
}

function isCalledOff(state: RolloutState): boolean {
  return state.isAborted || state.stepState.superseded;
}

/** Checks the request and holds the workload. Returns why nothing is left to do, if so. */
export function acquireHold(
  state: RolloutState,
  publisher: StatusPublisher,
  prepare: Prepare,
): Promise<string | undefined> {
  const calledOff = (): boolean => isCalledOff(state);
  const onRefusal = (status: Status): void => {
    if (state.replacedFields) status.message += ` The StatefulSet keeps ${state.replacedFields}.`;
    state.end('Refused', status.message);
  };
  return orRefuse(async () => {
    let pulled = false;
    let unconfirmed: Hold | undefined;
    // The request is checked again whenever the workload has changed since the last check.
    for (let first = true; ; first = false) {
      const prepared = await (first ? prepare(BRIEFLY) : unlessStopped(calledOff, prepare));
      if (prepared) takeRequest(state, prepared);
      if (prepared?.prePull && !pulled) {
        await pullImages(state, publisher, prepared.prePull);
        pulled = true;
      }
      if (!prepared || calledOff()) {
        return (await findHold(state, unconfirmed)) ? undefined : unchanged(state);
      }
      const { reshape: replacement, memo, write, done } = prepared;
      if (replacement) {
        await replaceObject(state, publisher, replacement);
        continue;
      }
      if (write && !done) {
        const summary = `Hold the workload: ${memo.change}`;
        const written = await unlessStopped(calledOff, () => writeHold(state, write, summary));
        if (written === undefined) unconfirmed = write.hold;
        if (!written) continue;
      }
      state.accept();
      if (prepared.rollsBack !== undefined) {
        state.rollBackAfterFailure(prepared.rollsBack);
        state.rollbackStarted();
        publisher.recordEvent('RollingBack', prepared.rollsBack, true);
        return undefined;
      }
      const change = [memo.change, memo.reason].filter(Boolean).join(': ');
      if (!done) {
        publisher.recordEvent('RolloutStarted', change);
        publisher.notify('Started', change);
      }
      if (prepared.recordsPins) await recordPins(state);
      return done && state.replacedFields ? `${done}, with ${state.replacedFields}` : done;
    }
  }, onRefusal);
}

function takeRequest(state: RolloutState, prepared: Prepared): void {
  const { memo } = prepared;
  // A client finds its run again by the fingerprint that it started the run with.
  const fingerprint = workflowInfo().memo?.request;
  state.requestChecked(prepared);
  upsertMemo({
    ...memo,
    ...(memo.reason && { reason: plainText(memo.reason) }),
    request: typeof fingerprint === 'string' ? fingerprint : memo.request,
  });
}

function unchanged({ replacedFields, isReplacingObject }: RolloutState): string {
  return replacedFields || isReplacingObject ? 'no pod was changed' : 'nothing was changed';
}

/** No signal interrupts this, since the StatefulSet is missing for a moment. */
async function replaceObject(
  state: RolloutState,
  publisher: StatusPublisher,
  replacement: NonNullable<Prepared['reshape']>,
): Promise<void> {
  state.accept();
  for (;;) {
    state.objectReplacementStarted(replacement.summary);
    publisher.publish();
    try {
      await activity(replacement.summary).reshape(state.target, replacement);
      state.objectReplaced(describeImmutableFields(replacement.shape));
      return;
    } catch (error) {
      const { message, type } = causeOf(error);
      // A refusal comes before the first write. After any other error the object may be gone.
      if (type !== 'Unexpected') throw error;
      if (isCalledOff(state)) return;
      const why = `the StatefulSet object could not be replaced: ${message}`;
      publisher.reportStall(why);
      state.stall({ why });
      await waitForSignal(state, publisher);
      if (state.stepState.superseded) return;
    }
  }
}

/** Comes before the hold, so that not even a lost pod comes back on an image that cannot be pulled. */
async function pullImages(
  state: RolloutState,
  publisher: StatusPublisher,
  { template, images }: NonNullable<Prepared['prePull']>,
): Promise<void> {
  state.accept();
  while (!isCalledOff(state)) {
    state.working({ kind: 'pullingImages', images });
    publisher.publish();
    const scope = new CancellationScope();
    const pulling = scope.run(() => prePull(state.desired(), template, images));
    await Promise.race([pulling, condition(() => isCalledOff(state))]);
    scope.cancel();
    const why = await pulling.catch((error: unknown) =>
      isCancellation(error) ? undefined : Promise.reject(error),
    );
    if (why === undefined || isCalledOff(state)) return;
    publisher.reportStall(why);
    if (state.options.onFailure === 'Rollback') state.abortBeforeHold(why);
    else state.stall({ why });
    await waitForSignal(state, publisher);
  }
}

/** Shows a stall from before the hold, and waits until it is retried or the run is called off. */
async function waitForSignal(state: RolloutState, publisher: StatusPublisher): Promise<void> {
  state.podsSettled();
  publisher.publish();
  await condition(() => !state.stepState.stall || isCalledOff(state));
}

/** A workflow that was reset to before its hold does not remember it, and must still roll back. */
async function findHold(state: RolloutState, unconfirmed?: Hold): Promise<boolean> {
  if (!state.policy.changesTemplate) return false;
  const { target, rollout } = state.desired();
  const fenced = unconfirmed?.holder;
  const hold = await activity('See whether the workload is held').findHold(target, rollout, fenced);
  if (!hold) return false;
  state.holdFound(hold);
  state.accept();
  return true;
}

/** False if the workload has changed since the write was prepared. */
async function writeHold(
  state: RolloutState,
  write: NonNullable<Prepared['write']>,
  summary: string,
): Promise<boolean> {
  const version = await activity(summary, BETWEEN_ATTEMPTS).holdWorkload(state.target, write);
  if (!version) return false;
  state.holdWritten(write.hold, version);
  return true;
}

/** By now the workload is held, so a failure here is no longer a refusal. */
async function recordPins(state: RolloutState): Promise<void> {
  const desired = state.desired();
  const summary = `Record each pod's node, to pin it (${desired.pin})`;
  try {
    await activity(summary, BEST_EFFORT).recordPins(desired);
  } catch (error) {
    state.note(`The pods' nodes were not recorded at the start: ${causeOf(error).message}`);
  }
}

/** Holds the workload once more, after someone else has changed it. */
export function holdAgain(state: RolloutState, prepare: Prepare): Promise<HoldRefusal | undefined> {
  const hold = async (): Promise<void> => {
    for (;;) {
      const prepared = await prepare(undefined, state.lastHold);
      state.requestChecked(prepared);
      const summary = `Hold the workload again: ${prepared.memo.change}`;
      if (!prepared.write || (await writeHold(state, prepared.write, summary))) return;
    }
  };
  return refusalOf(() => unlessStopped(() => isCalledOff(state), hold));
}

/** Puts the last good template back, in one write with the hold. */
export function holdForRollback(state: RolloutState): Promise<HoldRefusal | undefined> {
  const { prepareRollback } = activity('Work out the rollback');
  const summary = `Turn back to the last good template: ${state.stepState.abort}`;
  return refusalOf(async () => {
    for (;;) {
      try {
        const write = await prepareRollback(state.desired(), state.lastHold as Hold);
        if (await writeHold(state, write, summary)) return state.rollbackStarted();
      } catch (error) {
        const missing = isWorkloadMissing(error) && patched('abort-of-deleted-workload');
        if (!missing || !(await restoreSnapshot(state.target))) throw error;
      }
    }
  });
}

function isWorkloadMissing(error: unknown): boolean {
  return refusalFacts(error)?.workloadMissing === true;
}

async function refusalOf(work: () => Promise<void>): Promise<HoldRefusal | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    return { message: causeOf(error).message, workloadMissing: isWorkloadMissing(error) };
  }
}
