/* What the members of a data system must say before one of them goes down. */
import type { Member } from '../api/status.js';
import type { Pod } from '../objects/objects.js';
import { containersReady, isDraining } from '../objects/pod.js';
import { type HookCall, type HookState, hookKey, hooksOf } from '../progress/hook-calls.js';
import type { MemberWait } from '../reasons/members.js';
import type { PlannerInput } from './planner-input.js';
import type { OutdatedSlot, SlotState } from './slot-state.js';
import { isRestarting } from './update-progress.js';

/** While the answers keep a pod from going down, they are asked for again this often. */
export const ANSWERS_LAST_MS = 1000;

/** What the activity is to ask the pods before it plans again. */
export type Question = { kind: 'roles' } | { kind: 'precondition'; pod: Pod };

export type Verdict =
  | { kind: 'go' }
  | { kind: 'wait'; reason: MemberWait; question?: Question }
  | { kind: 'handOver'; successor: NonNullable<HookCall['successor']> };

const GO: Verdict = { kind: 'go' };
const wait = (reason: MemberWait): Verdict => ({ kind: 'wait', reason });
const ask = (question: Question): Verdict => ({
  kind: 'wait',
  reason: { kind: 'answers' },
  question,
});

export function memberOf({ cluster }: PlannerInput, pod: Pod | undefined): Member | undefined {
  return pod && cluster.answers?.members.get(pod.metadata.uid);
}

/** A lone pod has nobody to hand over to. */
export function hasRoles({ desired, layout }: PlannerInput): boolean {
  return desired.options.leader !== undefined && layout.slots.length > 1;
}

/** Whether this pod may go down now. `chosen` is one that the batch takes down already. */
export function verdictOn(
  input: PlannerInput,
  slotStates: SlotState[],
  chosen: OutdatedSlot | undefined,
  outdated: OutdatedSlot,
  pod: Pod,
): Verdict {
  const { cluster, desired, now } = input;
  const hasPrecondition = hooksOf(desired.options, 'precondition').length > 0;
  if (!hasRoles(input) && !hasPrecondition) return GO;
  const { name, uid } = pod.metadata;
  const isBroken = outdated.alreadyDown && !isOnlyDrained(input, pod);
  // An answer holds for one pod, and not for two that go down together.
  const other = isBroken
    ? undefined
    : (chosen ?? slotStates.find(({ state }) => state === 'updating'));
  if (other) return wait({ kind: 'oneAtATime', pod: other.slot.name });
  const relevant = isBroken ? [outdated] : slotStates;
  const handingOver = relevant.find((each) => handOverOf(input, each) === 'running');
  if (handingOver) return wait({ kind: 'handingOver', pod: handingOver.slot.name });

  const member = memberOf(input, pod);
  const leads = member?.role === 'Leader';
  const needsAdvance =
    desired.options.leader?.pauseBefore && !desired.handOverApproved && !desired.rollingBack;
  // The pause comes before any question, since it may last for days and the answers would be stale.
  if (leads && needsAdvance) return wait({ kind: 'approval', pod: name });
  const { answers } = cluster;
  if (!answers || now >= answers.at + ANSWERS_LAST_MS || (hasRoles(input) && !member)) {
    return ask({ kind: 'roles' });
  }
  if (isBroken && !leads) return GO;
  if (member) {
    const doubt = doubtOn(input, slotStates);
    if (doubt) return wait(doubt);
    if (member.role === 'Unknown') {
      // A pod of the failed template may be ready and still unable to answer. It must not block its
      // repair.
      const isRepair = input.hold?.abandoned.includes(outdated.slot.runs ?? '');
      return isRepair ? GO : wait({ kind: 'unknownRole', pod: name, why: member.why });
    }
  }
  if (hasPrecondition && !isBroken) {
    if (answers.precondition?.uid !== uid) return ask({ kind: 'precondition', pod });
    const { failure } = answers.precondition;
    if (failure) return wait({ kind: 'precondition', pod: name, failure });
  }
  if (!leads || hooksOf(desired.options, 'handOver').length === 0) return GO;
  if (handOverOf(input, outdated)) return wait({ kind: 'stillLeads', pod: name });
  const successor = successorOf(input, slotStates, member);
  return successor ? { kind: 'handOver', successor } : wait({ kind: 'noFollower', pod: name });
}

/** Its readiness gate is closed, and it runs as before. */
function isOnlyDrained(input: PlannerInput, pod: Pod): boolean {
  return isDraining(pod) && containersReady(pod) && !isRestarting(input, pod);
}

function handOverOf(
  { desired }: PlannerInput,
  { slot: { pod } }: SlotState,
): HookState | undefined {
  return pod && desired.hooks[hookKey('handOver', pod.metadata.uid)];
}

/** Each shard must have exactly one leader. Otherwise an election is under way, or worse. */
function doubtOn(input: PlannerInput, slotStates: SlotState[]): MemberWait | undefined {
  const leaders = new Map<string | undefined, string[]>();
  let silent: MemberWait | undefined;
  for (const { slot } of slotStates) {
    const { role = 'Unknown', shard, why } = memberOf(input, slot.pod) ?? {};
    if (role === 'Unknown') {
      silent ??= { kind: 'unknownRole', pod: slot.name, why };
    } else {
      leaders.set(shard, [
        ...(leaders.get(shard) ?? []),
        ...(role === 'Leader' ? [slot.name] : []),
      ]);
    }
  }
  if (leaders.size === 0) return silent;
  const [shard, pods] = [...leaders].find(([, each]) => each.length !== 1) ?? [];
  return pods && { kind: 'oneLeader', shard, pods };
}

/** An updated follower, if there is one, so that the next leader need not hand over in turn. */
function successorOf(
  input: PlannerInput,
  slotStates: SlotState[],
  leader: Member,
): HookCall['successor'] {
  const followers = slotStates.filter(({ down, slot }) => {
    const member = memberOf(input, slot.pod);
    return !down && member?.role === 'Follower' && member.shard === leader.shard;
  });
  const { pod } = (followers.find(({ state }) => state === 'updated') ?? followers[0])?.slot ?? {};
  return pod && { pod: pod.metadata.name, uid: pod.metadata.uid, ip: pod.status?.podIP ?? '' };
}
