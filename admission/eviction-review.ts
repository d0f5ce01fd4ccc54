import { setTimeout as sleep } from 'node:timers/promises';
import { Members } from '../activities/disruption/members.js';
import { type Runtime, isInScope } from '../activities/runtime.js';
import { formatDuration, milliseconds } from '../core/api/duration.js';
import type { Target } from '../core/api/target.js';
import type { DisruptionVerdict } from '../core/disruption/verdict.js';
import { liveMembersOf } from '../core/disruption/waits.js';
import type { Pod } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import type { RolloutObject } from '../core/objects/rollout-object.js';
import { describeTime } from '../core/progress/describe.js';
import { describeWait } from '../core/reasons/wait.js';
import { markOf } from '../core/stored/disruption-mark.js';
import { editMark } from '../kube/members.js';
import { readWhyStale, rolloutPath } from '../kube/rollout-object.js';
import type { AdmissionRequest, Answer } from './review.js';

export interface Eviction {
  deleteOptions?: { dryRun?: string[]; preconditions?: { uid?: string } };
}

/** Below the webhook's timeout, after which the API server would let the eviction through. */
const ANSWER_WITHIN_MS = 20_000;
/** The API server has evicted the pod by then, or has given the request up. */
const TURN_MS = 35_000;

const TOO_SLOW: DisruptionVerdict = {
  kind: 'wait',
  reason: { kind: 'members', wait: { kind: 'answers' } },
};

/** Turns an eviction down until its pod may go, and at the longest for the workload's `timeout`. */
export async function reviewEviction(
  runtime: Runtime,
  { namespace = '', name = '', dryRun, object }: AdmissionRequest<Eviction>,
): Promise<Answer> {
  const target: Target = { kind: 'StatefulSet', namespace, name: name.replace(/-\d+$/, '') };
  if (!isInScope(runtime, target)) return {};
  const answerBy = Date.now() + ANSWER_WITHIN_MS;
  const pod = await runtime.kube.find<Pod>(path('pods', namespace, name));
  const { preconditions, dryRun: dryRuns = [] } = object?.deleteOptions ?? {};
  if (!pod || (preconditions?.uid ?? pod.metadata.uid) !== pod.metadata.uid) return {};
  return runtime.informers.use(target, async (informer) => {
    await informer.refresh();
    const members = await Members.of(runtime, informer);
    const isIt = ({ metadata }: Pod): boolean => metadata.uid === pod.metadata.uid;
    if (!members || !liveMembersOf(members.cluster).some(isIt)) return {};
    if (members.problem) return asItIs(name, members.problem);
    return dryRun || dryRuns.length > 0
      ? preview(members, pod, answerBy)
      : review(runtime, target, members, pod, answerBy);
  });
}

/** `kubectl drain --dry-run=server` would ask for ever after a 429, since nothing moves for it. */
async function preview(members: Members, pod: Pod, answerBy: number): Promise<Answer> {
  const verdict = await by(answerBy, members.verdictOn(pod, 'eviction'));
  if (verdict.kind === 'go') return {};
  return {
    warnings: [`The eviction of ${pod.metadata.name} would wait for ${whyOf(verdict, pod)}`],
  };
}

async function review(
  { kube }: Runtime,
  target: Target,
  members: Members,
  pod: Pod,
  answerBy: number,
): Promise<Answer> {
  const { name } = pod.metadata;
  const askedAt = Date.now();
  const timeoutMs = milliseconds(members.options.timeout);
  const earlier = markOf(pod).eviction;
  const since = Math.min(earlier?.since ?? askedAt, askedAt);
  const letThrough = async (why: string): Promise<Answer> => {
    await editMark(kube, pod, () => ({ eviction: { since, askedAt } }));
    return asItIs(name, why);
  };
  const deadline = since + timeoutMs;
  if (askedAt >= deadline) {
    return letThrough(`It has waited for its timeout of ${formatDuration(timeoutMs)}.`);
  }

  const decide = async (): Promise<DisruptionVerdict> => {
    const first = await members.verdictOn(pod, 'eviction');
    if (first.kind !== 'go') return first;
    return Date.now() < answerBy ? members.confirm(pod, 'eviction', 'go', TURN_MS) : TOO_SLOW;
  };
  const verdict = await by(Math.min(answerBy, deadline), decide());
  if (verdict.kind === 'go') return {};
  if (needsTemporal(verdict)) {
    const rollout = await kube.find<RolloutObject>(rolloutPath(target));
    const stale = rollout && (await readWhyStale(kube, rollout));
    if (stale) return letThrough(`${stale}.`);
  }
  const latest = describeTime(new Date(deadline).toISOString());
  const why = `${whyOf(verdict, pod)}. It is let through at ${latest} at the latest`;
  await editMark(kube, pod, () => ({ eviction: { since, askedAt, why } }));
  return { retryLater: `The eviction of ${name} waits for ${why}.` };
}

function asItIs(pod: string, why: string): Answer {
  return { warnings: [`Stayput lets ${pod} be evicted as it is. ${why}`] };
}

/** Whether only a workflow can end the wait. */
function needsTemporal(verdict: DisruptionVerdict): boolean {
  if (verdict.kind !== 'wait') return true;
  const wait = verdict.reason.kind === 'members' ? verdict.reason.wait : undefined;
  return wait?.kind === 'scaleIn' || (wait?.kind === 'turn' && wait.by !== 'eviction');
}

function by(time: number, verdict: Promise<DisruptionVerdict>): Promise<DisruptionVerdict> {
  return Promise.race([verdict, sleep(time - Date.now(), TOO_SLOW, { ref: false })]);
}

function whyOf(verdict: Exclude<DisruptionVerdict, { kind: 'go' }>, pod: Pod): string {
  if (verdict.kind === 'wait') return describeWait(verdict.reason);
  const { failure } = markOf(pod);
  return `it to hand over to ${verdict.successor.pod}${failure ? ` (it ${failure})` : ''}`;
}
