import type { Hook, Options } from '../../core/api/spec.js';
import type { DisruptionStep } from '../../core/disruption/step.js';
import { isScaledAway, liveMembersOf } from '../../core/disruption/waits.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import type { Pod } from '../../core/objects/objects.js';
import { ordinalIn } from '../../core/objects/ordinals.js';
import { hasReadyCondition, isRemovable } from '../../core/objects/pod.js';
import { callOn, hookKey, hooksOf } from '../../core/progress/hook-calls.js';
import { describeWait } from '../../core/reasons/wait.js';
import { markRemovable } from '../../kube/guard.js';
import { editMark } from '../../kube/members.js';
import { deletePod } from '../../kube/pod-writes.js';
import { type Round, failureOf, handOverStep, verdictWithTurn } from './round.js';

/** The next step for the next pod beyond the replicas. If it has to wait, its mark says for what. */
export async function scaleIn(round: Round): Promise<DisruptionStep | undefined> {
  const { members } = round;
  const pod = nextToGo(members.cluster);
  if (!pod) return undefined;
  const { name, namespace } = pod.metadata;
  if (hasPassedHooks(round, pod)) return remove(round, pod);
  if (members.problem) return waitFor(round, pod, `hooks that can run: ${members.problem}`);
  const failure = failureOf(round, 'handOver', pod) ?? failureOf(round, 'beforeScaleIn', pod);
  if (failure) {
    const byHand = `kubectl delete pod ${name} -n ${namespace}`;
    return waitFor(
      round,
      pod,
      `its hooks: it ${failure}. Scale back, or remove it as it is with: ${byHand}`,
    );
  }
  const verdict = await verdictWithTurn(round, pod, ({ kind }) => kind !== 'wait');
  if (verdict.kind === 'wait') return waitFor(round, pod, describeWait(verdict.reason));
  const { cluster } = members;
  if (!isScaledAway(cluster, pod)) return undefined;
  if (verdict.kind === 'handOver') {
    await waitFor(round, pod, 'its hand-over');
    return handOverStep(round, pod, verdict, 'it is to be scaled away');
  }
  const options = withHooksFor(pod, members.options);
  if (hooksOf(options, 'beforeScaleIn').length === 0) return remove(round, pod);
  await waitFor(round, pod, 'its beforeScaleIn hooks');
  const leaving = liveMembersOf(cluster).flatMap((each) =>
    isScaledAway(cluster, each) ? (each.status?.podIP ?? []) : [],
  );
  const call = { ...callOn('beforeScaleIn', pod), leaving };
  return { kind: 'hooks', call, options, message: `${name} runs its beforeScaleIn hooks` };
}

/** A pod that is scaled back after its hooks is no member any more, so it starts anew. */
export async function recreateRemovedMember(round: Round): Promise<DisruptionStep | undefined> {
  const { cluster } = round.members;
  const pod = liveMembersOf(cluster).find(
    (each) => hasPassedHooks(round, each) && !isScaledAway(cluster, each),
  );
  if (!pod) return undefined;
  const isDeleted = await deletePod(round.kube, pod);
  await round.informer.refresh();
  const message = `${pod.metadata.name} is recreated, since it was scaled back after its hooks`;
  return isDeleted ? { kind: 'removed', message } : recreateRemovedMember(round);
}

/** Broken pods first, since a precondition may not hold while they are members. Then the highest. */
function nextToGo(cluster: ClusterState): Pod | undefined {
  const ordinalOf = ({ metadata }: Pod): number =>
    ordinalIn(metadata.name, cluster.workload.metadata.name) ?? 0;
  const pods = liveMembersOf(cluster).filter(
    (pod) => isScaledAway(cluster, pod) && !isRemovable(pod),
  );
  return pods.sort(
    (a, b) =>
      Number(hasReadyCondition(a)) - Number(hasReadyCondition(b)) || ordinalOf(b) - ordinalOf(a),
  )[0];
}

function hasPassedHooks({ state }: Round, { metadata }: Pod): boolean {
  return state.hooks[hookKey('beforeScaleIn', metadata.uid)] === 'passed';
}

/**
 * A pod that is down cannot answer, so it gets only the hooks that run elsewhere. By default a hook
 * has one attempt at a time, so that its failure shows at once, and scaling back is seen.
 */
function withHooksFor(pod: Pod, options: Options): Options {
  const canRun = ({ activity, runOn }: Hook): boolean =>
    hasReadyCondition(pod) || !!activity || runOn === 'Leader';
  const beforeScaleIn = hooksOf(options, 'beforeScaleIn')
    .filter(canRun)
    .map((hook) => ({ retries: 0, ...hook }));
  return { ...options, hooks: { ...options.hooks, beforeScaleIn } };
}

async function waitFor({ kube, informer }: Round, pod: Pod, why: string): Promise<undefined> {
  const now = informer.pods.items.get(pod.metadata.uid) ?? pod;
  const marked = await editMark(kube, now, ({ scaleIn: before }) => ({
    scaleIn: { since: before?.since ?? Date.now(), why },
  }));
  await informer.pods.catchUp(marked?.metadata.resourceVersion);
  return undefined;
}

async function remove(round: Round, pod: Pod): Promise<DisruptionStep> {
  await markRemovable(round.kube, [pod], true);
  await waitFor(round, pod, 'the StatefulSet controller to delete it');
  return { kind: 'removed', message: `${pod.metadata.name} is scaled away` };
}
