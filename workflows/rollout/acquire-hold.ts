import {
  ActivityFailure,
  type ActivityOptions,
  CancellationScope,
  condition,
  isCancellation,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { Prepared } from '../../activities/prepare/prepared.js';
import type { Status } from '../../core/api/status.js';
import type { Target } from '../../core/api/target.js';
import { plainText } from '../../core/api/text.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import { describeImmutableFields } from '../../core/progress/describe-immutable-fields.js';
import type { StepState } from '../../core/progress/step-state.js';
import type { Hold } from '../../core/stored/hold.js';
import { BEST_EFFORT, BRIEFLY, activity } from '../activities.js';
import { causeOf, checked, refusalFacts } from '../ending.js';
import { BETWEEN_ATTEMPTS, unlessStopped } from '../interrupt.js';
import { prePull } from './pre-pull.js';
import type { State } from './state.js';
import type { StatusPublisher } from './status-publisher.js';

export type Prepare = (options?: ActivityOptions, lastHold?: Hold) => Promise<Prepared>;

function isCalledOff({ course }: State): boolean {
  return course.abort !== undefined || course.superseded;
}

/** Checks the request and takes hold of the workload. Returns why nothing is left to do, if so. */
export function begin(
  state: State,
  publisher: StatusPublisher,
  prepare: Prepare,
): Promise<string | undefined> {
  const { saved } = state;
  const tell = (status: Status): void => {
    if (saved.reshaped) status.message += ` The StatefulSet keeps ${saved.reshaped}.`;
    state.ending = { phase: 'Refused', message: status.message };
  };
  const calledOff = (): boolean => isCalledOff(state);
  return checked(async () => {
    let pulled = false;
    for (let first = true; ; first = false) {
      const prepared = await (first ? prepare(BRIEFLY) : unlessStopped(calledOff, prepare));
      if (prepared) adopt(state, prepared);
      if (prepared?.prePull && !pulled)
        pulled = await pullFirst(state, publisher, prepared.prePull);
      if (!prepared || calledOff()) return (await findHold(state)) ? undefined : whatChanged(state);
      const { reshape, memo, write, done } = prepared;
      if (reshape) await replaceObject(state, publisher, reshape);
      else if (
        done ||
        !write ||
        (await unlessStopped(calledOff, () =>
          hold(state, write, `Hold the workload: ${memo.change}`),
        ))
      ) {
        state.accept();
        if (!done)
          publisher.announce(
            'RolloutStarted',
            [memo.change, memo.reason].filter(Boolean).join(': '),
          );
        if (prepared.recordsPins) await recordPins(state);
        return done && saved.reshaped ? `${done}, with ${saved.reshaped}` : done;
      }
    }
  }, tell);
}

function adopt(state: State, prepared: Prepared): void {
  const { memo } = prepared;
  const started = workflowInfo().memo?.request;
  state.adopt(prepared);
  upsertMemo({
    ...memo,
    ...(memo.reason && { reason: plainText(memo.reason) }),
    request: typeof started === 'string' ? started : memo.request,
  });
}

function whatChanged({ saved, reshaping }: State): string {
  return saved.reshaped || reshaping ? 'no pod was changed' : 'nothing was changed';
}

/** No signal interrupts this, since the StatefulSet is missing for a moment. */
async function replaceObject(
  state: State,
  publisher: StatusPublisher,
  reshape: ObjectReplacement,
): Promise<void> {
  const { target } = state.kept;
  state.accept();
  for (;;) {
    state.doing = reshape.summary;
    state.reshaping = true;
    publisher.publish();
    try {
      await activity(reshape.summary).reshape(target, reshape);
      state.saved.reshaped = describeImmutableFields(reshape.shape);
      state.reshaping = false;
      return;
    } catch (error) {
      const { message, type } = causeOf(error);
      // A refusal comes before the first write. After any other error the object may be gone.
      if (type !== 'Unexpected') throw error;
      if (isCalledOff(state)) return;
      const why = `the StatefulSet object could not be replaced: ${message}`;
      publisher.announce('RolloutStalled', why, true);
      await stallUntilSignal(state, publisher, { stall: { why } });
      if (state.course.superseded) return;
    }
  }
}

async function stallUntilSignal(
  state: State,
  publisher: StatusPublisher,
  change: Partial<StepState>,
): Promise<void> {
  state.steer(change);
  state.saved.resting = true;
  publisher.publish();
  await condition(() => !state.course.stall || isCalledOff(state));
}

/** A workflow that was reset to before its hold does not remember it, and must still roll back. */
async function findHold(state: State): Promise<boolean> {
  const { target, rollout, purpose } = state.kept;
  if (purpose.kind !== 'rollout') return false;
  const found = await activity('See whether the workload is held').findHold(target, rollout);
  if (!found) return false;
  Object.assign(state.saved, { held: true, hold: found });
  state.accept();
  return true;
}

async function hold(state: State, write: HoldWrite, summary: string): Promise<boolean> {
  const workload = await activity(summary, BETWEEN_ATTEMPTS).holdWorkload(state.kept.target, write);
  if (!workload) return false;
  Object.assign(state.kept, { template: write.hold.template, versions: { workload } });
  Object.assign(state.saved, { held: true, hold: write.hold });
  return true;
}

/** By now the workload is held, so a failure here is no longer a refusal. */
async function recordPins(state: State): Promise<void> {
  try {
    await activity(`Record each pod's node, to pin it (${state.kept.pin})`, BEST_EFFORT).recordPins(
      state.goal,
    );
  } catch (error) {
    state.note(`The pods' nodes were not recorded at the start: ${causeOf(error).message}`);
  }
}

/** Comes before the hold, so that not even a lost pod comes back on an image that cannot be pulled. */
async function pullFirst(
  state: State,
  publisher: StatusPublisher,
  { template, images }: NonNullable<Prepared['prePull']>,
): Promise<true> {
  state.accept();
  while (!isCalledOff(state)) {
    state.doing = `pulling ${images.join(', ')} on the pods' nodes`;
    publisher.publish();
    const scope = new CancellationScope();
    const pulling = scope.run(() => prePull(state.goal, template, images));
    await Promise.race([pulling, condition(() => isCalledOff(state))]);
    scope.cancel();
    const why = await pulling.catch((error: unknown) =>
      isCancellation(error) ? undefined : Promise.reject(error),
    );
    if (why === undefined || isCalledOff(state)) break;
    publisher.announce('RolloutStalled', why, true);
    const rollsBack = state.kept.options.onFailure === 'Rollback';
    await stallUntilSignal(state, publisher, rollsBack ? { abort: why } : { stall: { why } });
  }
  return true;
}

/** Holds the workload once more, after someone else changed it. Returns why it cannot be, if so. */
export function holdAgain(state: State, prepare: Prepare): Promise<string | undefined> {
  const holdOnce = async (): Promise<void> => {
    for (;;) {
      const prepared = await prepare(undefined, state.saved.hold);
      state.adopt(prepared);
      if (
        !prepared.write ||
        (await hold(state, prepared.write, `Hold the workload again: ${prepared.memo.change}`))
      )
        return;
    }
  };
  return refusalIn(() => unlessStopped(() => isCalledOff(state), holdOnce));
}

/** Puts the last good template back, in one write with the hold. Returns why it cannot, if so. */
export function turnBack(state: State): Promise<string | undefined> {
  return refusalIn(async () => {
    for (;;) {
      const write = await activity('Work out the rollback').prepareRollback(
        state.goal,
        state.saved.hold as Hold,
      );
      if (await hold(state, write, `Turn back to the last good template: ${state.course.abort}`))
        break;
    }
    if (!state.kept.rollingBack) state.ledger.turnAround();
    Object.assign(state.kept, {
      rollingBack: true,
      hooks: {},
      retriedAt: state.kept.rollingBack ? Date.now() : 0,
    });
  });
}

async function refusalIn(work: () => Promise<void>): Promise<string | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    return causeOf(error).message;
  }
}

/** A workload may be missing only because a run ended while its object was being replaced. */
export async function restoring(
  target: Target | undefined,
  prepare: () => Promise<Prepared>,
): Promise<Prepared> {
  try {
    return await prepare();
  } catch (error) {
    // An earlier release's histories have only the message to tell by.
    const missing =
      refusalFacts(error)?.workloadMissing ??
      causeOf(error).message.startsWith('There is no StatefulSet ');
    if (!missing || target?.kind.toLowerCase() !== 'statefulset') throw error;
    const whole = {
      kind: 'StatefulSet',
      name: target.name,
      namespace: target.namespace ?? 'default',
    } as const;
    if (!(await activity('Look for a snapshot of the workload', BRIEFLY).restoreSnapshot(whole)))
      throw error;
    return prepare();
  }
}
