/*
 * One member at a time, across workers and across evictions, scale-ins and rollouts. Each marks its
 * own pod, and looks at the others only once its watch shows that mark. So of two that ask at the
 * same moment, at least one sees the other.
 */
import type { Target } from '../../core/api/target.js';
import type { Pod } from '../../core/objects/objects.js';
import { fencingTokenOf } from '../../core/objects/pod.js';
import { rivalOf } from '../../core/planner/members.js';
import { describeMemberWait } from '../../core/reasons/members.js';
import { type Turn, turnOf } from '../../core/stored/disruption-mark.js';
import type { Kube } from '../../kube/client.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { editMark } from '../../kube/members.js';
import { podPath, touch } from '../../kube/pod-writes.js';
import type { Runtime } from '../runtime.js';
import type { HookResult } from './http.js';

/** Of two that see each other, the one with the later pod steps back within this time. */
const STEPS_BACK_WITHIN_MS = 2000;
/** A rollout that is terminated in a hand-over cannot give its turn back. */
const LONGEST_ROLLOUT_TURN_MS = 60_000;

/** Marks the pod. The turn is its own only if the watch then shows no rival. */
export async function askForTurn(
  kube: Kube,
  informer: WorkloadInformer,
  pod: Pod,
  turn: Turn,
): Promise<void> {
  const marked = await editMark(kube, pod, (mark) => {
    const isTaken = mark.turn && mark.turn.by !== turn.by && Date.now() < mark.turn.until;
    return isTaken ? {} : { turn };
  });
  await informer.pods.catchUp(marked?.metadata.resourceVersion);
  const { name } = pod.metadata;
  const hasLaterRival = (): boolean =>
    informer.pods.values().some((each) => each.metadata.name > name && turnOf(each, Date.now()));
  await informer.until(() => !hasLaterRival(), STEPS_BACK_WITHIN_MS);
}

/**
 * A rollout takes no turn to restart a pod. It writes a token on the pod, looks at the others, and
 * then writes on that version of the pod. A new token makes that write fail.
 */
export async function fenceRollout(kube: Kube, informer: WorkloadInformer): Promise<void> {
  const touched = await touch(kube, 'pods', informer.pods.values().filter(fencingTokenOf));
  for (const { metadata } of touched) await informer.pods.catchUp(metadata.resourceVersion);
}

export async function giveTurnBack(
  kube: Kube,
  informer: WorkloadInformer,
  pod: Pod,
  by: Turn['by'],
): Promise<void> {
  const now = await kube.find<Pod>(podPath(pod));
  if (now?.metadata.uid !== pod.metadata.uid) return;
  const left = await editMark(kube, now, ({ turn }) =>
    turn?.by === by ? { turn: undefined } : {},
  );
  await informer.pods.catchUp(left?.metadata.resourceVersion);
}

/** For a rollout's hand-over, in which no member may be evicted, since any may be the next leader. */
export function withTurn(
  { kube, informers }: Runtime,
  target: Target,
  uid: string,
  ms: number,
  work: () => Promise<HookResult>,
): Promise<HookResult> {
  return informers.use(target, async (informer) => {
    const pod = informer.pods.items.get(uid);
    if (!pod) return work();
    const until = Date.now() + Math.min(ms, LONGEST_ROLLOUT_TURN_MS);
    try {
      await askForTurn(kube, informer, pod, { by: 'rollout', until });
      const rival = rivalOf(informer.pods.values(), { pod, by: 'rollout' }, Date.now());
      if (rival) return { passed: false, text: `it waits for ${describeMemberWait(rival)}` };
      return await work();
    } finally {
      await giveTurnBack(kube, informer, pod, 'rollout');
    }
  });
}
