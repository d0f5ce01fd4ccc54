import { milliseconds } from '../../core/api/duration.js';
import type { HookStage } from '../../core/api/status.js';
import type { DisruptionState, DisruptionStep } from '../../core/disruption/step.js';
import type { DisruptionVerdict } from '../../core/disruption/verdict.js';
import type { Pod } from '../../core/objects/objects.js';
import { callOn, hookKey, hooksOf } from '../../core/progress/hook-calls.js';
import type { Kube } from '../../kube/client.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import type { Members } from './members.js';

/** One look at the members, in which each question is asked once. */
export interface Round {
  kube: Kube;
  informer: WorkloadInformer;
  members: Members;
  state: DisruptionState;
}

export function failureOf({ state }: Round, stage: HookStage, pod: Pod): string | undefined {
  const hook = state.hooks[hookKey(stage, pod.metadata.uid)];
  return typeof hook === 'object' ? hook.failed : undefined;
}

/** The planner's verdict. If that is one of `acts`, the pod has the turn for as long as its hooks may take. */
export async function verdictWithTurn(
  { members }: Round,
  pod: Pod,
  acts: (verdict: DisruptionVerdict) => boolean,
): Promise<DisruptionVerdict> {
  const verdict = await members.verdictOn(pod, 'disruption');
  if (!acts(verdict)) return verdict;
  const { options } = members;
  const hooks = hooksOf(options, verdict.kind === 'handOver' ? 'handOver' : 'beforeScaleIn');
  const timeouts = [options.timeout, ...hooks.map(({ timeout }) => timeout ?? options.timeout)];
  const ms = timeouts.reduce((sum, each) => sum + milliseconds(each), 0);
  const confirmed = await members.confirm(pod, 'disruption', verdict.kind, ms);
  return confirmed.kind === verdict.kind || confirmed.kind === 'wait'
    ? confirmed
    : { kind: 'wait', reason: { kind: 'members', wait: { kind: 'answers' } } };
}

export function handOverStep(
  { members }: Round,
  pod: Pod,
  { successor }: Extract<DisruptionVerdict, { kind: 'handOver' }>,
  because: string,
): DisruptionStep {
  const call = { ...callOn('handOver', pod), successor };
  const message = `${call.pod} hands over, since ${because}`;
  return { kind: 'hooks', call, options: members.options, message };
}
