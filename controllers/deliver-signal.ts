import { type Run, describeRun } from '../client/runs.js';
import { ROLLOUT_OBJECT_UPDATE } from '../core/api/contract.js';
import { type RolloutObject, signalOf } from '../core/api/rollout-object.js';
import type { SignalRecord } from '../core/api/status.js';
import { readSignal } from '../core/progress/signal-log.js';
import { whyUnverified } from '../kube/rollout-object.js';
import { type ControllerContext, temporalOf, unlessForgotten } from './start-workflow.js';

/**
 * Has the run read `spec.signal`, and gives its answer. All workers send one and the same Update,
 * but one that has failed keeps its ID, so each `attempt` needs another.
 */
export async function deliverSignal(
  context: ControllerContext,
  object: RolloutObject,
  latest: Run | undefined,
  attempt: number,
): Promise<(SignalRecord & { run: string }) | undefined> {
  const { metadata, status } = object;
  const signal = signalOf(object);
  if (!signal) return undefined;
  const temporal = temporalOf(context);
  const { name, run: wanted, ...payload } = signal;
  const shown = status?.run === wanted ? status.workflow : undefined;
  const run =
    latest?.firstRunId === wanted
      ? latest
      : shown && (await describeRun(temporal, shown.id, shown.runId).catch(unlessForgotten));
  if (run?.state === 'Running') {
    const updateId = `${metadata.uid}/${metadata.generation}/${attempt}`;
    const record = await temporal.call(({ workflow }) =>
      workflow
        .getHandle(run.id)
        .executeUpdate<SignalRecord | undefined, []>(ROLLOUT_OBJECT_UPDATE, { updateId }),
    );
    return record && { ...record, run: wanted };
  }
  const { signature } = readSignal(name, payload);
  // The run may have ended because of this very signal.
  const earlier = run?.memo.status?.signals?.find(
    (each) => each.id === signature.id && each.name === name,
  );
  if (earlier) return { ...earlier, run: wanted };
  const { kube, policy } = context.runtime;
  const verified = (await whyUnverified(kube, policy.guardName)) === undefined;
  const why = run ? 'its run has ended' : 'it is for another run';
  const time = new Date().toISOString();
  return { name, ...signature, time, verified, counted: false, why, run: wanted };
}
