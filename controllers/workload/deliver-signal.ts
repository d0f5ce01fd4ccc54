import type { Runtime } from '../../activities/runtime.js';
import { describeRun } from '../../client/runs.js';
import { recordOf } from '../../client/signal.js';
import type { Temporal } from '../../client/temporal.js';
import { ROLLOUT_OBJECT_UPDATE } from '../../core/api/contract.js';
import type { SignalRecord } from '../../core/api/status.js';
import type { Observed } from '../../core/managed/observed.js';
import { signalOf } from '../../core/objects/rollout-object.js';
import { readSignal } from '../../core/progress/signal-log.js';
import { whyUnverified } from '../../kube/rollout-object.js';
import { unlessGone } from './start-run.js';
import type { SignalAnswer } from './status.js';

/** Has the run read the Rollout object's `spec.signal`. All workers send one and the same Update. */
export async function deliverSignal(
  { kube, policy }: Runtime,
  temporal: Temporal,
  { object, runs }: Observed,
  attempt: number,
): Promise<SignalAnswer | undefined> {
  const signal = signalOf(object);
  if (!object || !signal) return undefined;
  const { uid, generation } = object.metadata;
  const { name, run: wanted, ...payload } = signal;
  const answerWith = (record: SignalRecord | undefined): SignalAnswer => ({
    ...{ uid, generation },
    record: record && { ...record, run: wanted },
  });
  const shown = object.status?.run === wanted ? object.status.workflow : undefined;
  const run =
    runs?.latest?.firstRunId === wanted
      ? runs.latest
      : shown && (await describeRun(temporal, shown.id, shown.runId).catch(unlessGone));
  if (run?.state === 'Running') {
    const updateId = `${uid}/${generation}/${attempt}`;
    const record = await temporal.call(({ workflow }) =>
      recordOf(
        workflow
          .getHandle(run.id)
          .executeUpdate<SignalRecord | undefined, []>(ROLLOUT_OBJECT_UPDATE, { updateId }),
      ),
    );
    return answerWith(record);
  }
  const { signature } = readSignal(name, payload);
  // The run may have ended because of this very signal.
  const earlier = run?.memo.status?.signals?.find(
    (each) => each.id === signature.id && each.name === name,
  );
  if (earlier) return answerWith(earlier);
  const verified = (await whyUnverified(kube, policy.guardName)) === undefined;
  const why = run ? 'its run has ended' : 'it is for another run';
  const time = new Date().toISOString();
  return answerWith({ name, ...signature, time, verified, counted: false, why });
}
