/* The one activity of the workflow `disruption`, apart from the hooks that it asks for. */
import { cancellationSignal } from '@temporalio/activity';
import { milliseconds } from '../../core/api/duration.js';
import { listOf } from '../../core/api/text.js';
import type { DisruptionState, DisruptionStep } from '../../core/disruption/step.js';
import { isScaledAway, liveMembersOf, waitsOf } from '../../core/disruption/waits.js';
import { hasReadyCondition, isRemovable } from '../../core/objects/pod.js';
import { ANSWERS_LAST_MS } from '../../core/planner/members.js';
import { hookKey } from '../../core/progress/hook-calls.js';
import { markOf } from '../../core/stored/disruption-mark.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import { giveTurnBack } from '../hooks/turn.js';
import type { Runtime } from '../runtime.js';
import { handOver } from './hand-over.js';
import { Members } from './members.js';
import type { Round } from './round.js';
import { recreateRemovedMember, scaleIn } from './scale-in.js';

/** A wait that has lasted long asks the pods less often, but at least this often. */
const SLOWEST_ASKING_MS = 30_000;

/** Waits until there is something to do, or a new wait to report. */
export async function nextDisruptionStep(
  runtime: Runtime,
  state: DisruptionState,
): Promise<DisruptionStep> {
  try {
    return await runtime.informers.use(state.target, (informer) => watch(runtime, informer, state));
  } catch (error) {
    if (error instanceof NoSuchWorkload) return { kind: 'done' };
    throw error;
  }
}

async function watch(
  runtime: Runtime,
  informer: WorkloadInformer,
  state: DisruptionState,
): Promise<DisruptionStep> {
  const signal = cancellationSignal();
  const { heard, reportBy = Infinity } = state;
  await informer.refresh();
  for (const began = Date.now(); ;) {
    signal.throwIfAborted();
    if (!informer.live) await informer.refresh();
    const members = await Members.of(runtime, informer, state.hooks);
    if (!members) return { kind: 'done' };
    const step = await decide({ kube: runtime.kube, informer, members, state });
    if (step.kind !== 'wait' || step.message !== heard || Date.now() >= reportBy) return step;
    const askAgainMs = Math.min(ANSWERS_LAST_MS + (Date.now() - began) / 20, SLOWEST_ASKING_MS);
    await informer.changed(Math.min(askAgainMs, reportBy - Date.now()), signal);
  }
}

async function decide(round: Round): Promise<DisruptionStep> {
  const { members, state } = round;
  if (Object.values(state.hooks).includes('running')) {
    return waitOrEnd(round, 'Its hooks are running');
  }
  await giveTurnsBack(round);
  // A drain has a deadline, and a scale-in has none.
  const handingOver = await handOver(round);
  if (typeof handingOver === 'object') return handingOver;
  const step = (await recreateRemovedMember(round)) ?? (await scaleIn(round));
  if (step) return step;
  const { cluster } = members;
  const surplus = liveMembersOf(cluster).find((pod) => isScaledAway(cluster, pod));
  const removal =
    surplus && `Waiting for the StatefulSet controller to delete ${surplus.metadata.name}`;
  return waitOrEnd(round, handingOver ?? removal);
}

/** A pod that is ready to be scaled away keeps its turn until it goes, or is down. */
async function giveTurnsBack({ kube, informer, members, state }: Round): Promise<void> {
  for (const pod of liveMembersOf(members.cluster)) {
    const hasPassed = state.hooks[hookKey('beforeScaleIn', pod.metadata.uid)] === 'passed';
    const keepsTurn = (hasPassed || isRemovable(pod)) && hasReadyCondition(pod);
    if (markOf(pod).turn?.by === 'disruption' && !keepsTurn) {
      await giveTurnBack(kube, informer, pod, 'disruption');
    }
  }
}

function waitOrEnd({ members, state }: Round, otherwise?: string): DisruptionStep {
  const { cluster, options } = members;
  const waits = waitsOf(cluster);
  const messages = waits.map((wait) => wait.message);
  const message = listOf(messages, 3, '; ') || otherwise;
  if (!message) return { kind: 'done' };
  const hasFailed =
    !!members.problem || Object.values(state.hooks).some((each) => typeof each === 'object');
  const isStalled = waits.some(
    ({ of, since }) =>
      of === 'scaleIn' && (hasFailed || cluster.now >= since + milliseconds(options.timeout)),
  );
  return { kind: 'wait', message, waits, isStalled };
}
