import { milliseconds } from '../../core/api/duration.js';
import type { DisruptionStep } from '../../core/disruption/step.js';
import type { DisruptionVerdict } from '../../core/disruption/verdict.js';
import { isScaledAway, liveMembersOf } from '../../core/disruption/waits.js';
import { isOnCordonedNode } from '../../core/nodes/cordon.js';
import type { Pod } from '../../core/objects/objects.js';
import { hooksOf } from '../../core/progress/hook-calls.js';
import { describeWait } from '../../core/reasons/wait.js';
import { isEvictionBlocked } from '../../core/stored/disruption-mark.js';
import { editMark } from '../../kube/members.js';
import { type Round, failureOf, handOverStep, verdictWithTurn } from './round.js';

/**
 * The hand-over of a leader that waits to be evicted, or whose node is cordoned. If none is due, it
 * returns what a leader on a cordoned node waits for, if anything.
 */
export async function handOver(round: Round): Promise<DisruptionStep | string | undefined> {
  const { kube, members, state } = round;
  const { cluster, options } = members;
  if (hooksOf(options, 'handOver').length === 0 || members.problem) return undefined;
  const cordonCounts = cluster.now < state.askedAt + milliseconds(options.timeout);
  const isCordoned = (pod: Pod): boolean =>
    cordonCounts && isOnCordonedNode(cluster, pod) && !state.tried.includes(pod.metadata.uid);
  let waitsFor: string | undefined;
  for (const pod of liveMembersOf(cluster)) {
    const isAsked = isEvictionBlocked(pod);
    if (!(isAsked || isCordoned(pod)) || isScaledAway(cluster, pod)) continue;
    const failure = failureOf(round, 'handOver', pod);
    if (failure) await editMark(kube, pod, () => ({ failure }));
    if (failure || !(await members.leads(pod))) continue;

    // Node upgrades cordon many nodes at once. Moving to another of those is only worth an eviction.
    const acts = (verdict: DisruptionVerdict): boolean =>
      verdict.kind === 'handOver' &&
      (isAsked ||
        cluster.pods.some(
          (each) => each.metadata.uid === verdict.successor.uid && !isOnCordonedNode(cluster, each),
        ));
    const verdict = await verdictWithTurn(round, pod, acts);
    if (verdict.kind === 'handOver' && acts(verdict)) {
      const because = isAsked ? 'it is to be evicted' : `its node ${pod.spec.nodeName} is cordoned`;
      return handOverStep(round, pod, verdict, because);
    }
    if (verdict.kind === 'wait') {
      waitsFor ??= `The hand-over of ${pod.metadata.name} waits for ${describeWait(verdict.reason)}`;
    }
  }
  return waitsFor;
}
