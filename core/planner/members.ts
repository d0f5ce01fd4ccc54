/* What the members of a data system must say before one of them goes down. */
import type { Member } from '../api/status.js';
import type { Slot } from '../kinds/layout.js';
import { isOnCordonedNode } from '../nodes/cordon.js';
import type { Pod } from '../objects/objects.js';
import { containersReady, isDraining } from '../objects/pod.js';
import {
  type HookCall,
  type HookState,
  hasMembers,
  hookKey,
  hooksOf,
} from '../progress/hook-calls.js';
import type { MemberWait } from '../reasons/members.js';
import { type Turn, isEvictionBlocked, turnOf } from '../stored/disruption-mark.js';
import type { PlannerInput } from './planner-input.js';
import type { SlotState } from './slot-state.js';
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
export function hasRoles(input: PlannerInput): boolean {
  return input.desired.options.leader !== undefined && memberSlotsOf(input).length > 1;
}

export function memberSlotsOf({ layout }: PlannerInput): Slot[] {
  return [...layout.slots, ...(layout.surplus ?? [])];
}

/** A pod that is to go down, and for what. */
export interface Candidate {
  slot: Slot;
  pod: Pod;
  alreadyDown: boolean;
  by: Turn['by'];
}

/** Whether this pod may go down now. `chosen` is one that the batch takes down already. */
export function verdictOn(
  input: PlannerInput,
  slotStates: SlotState[],
  candidate: Candidate,
  chosen?: SlotState,
): Verdict {
  const { cluster, desired, now } = input;
  if (!hasMembers(desired.options)) return GO;
  const { slot, pod, alreadyDown } = candidate;
  const { name, uid } = pod.metadata;
  const isBroken = alreadyDown && !isOnlyDrained(input, pod);
  // An answer holds for one pod, and not for two that go down together.
  const other = isBroken
    ? undefined
    : (chosen ?? slotStates.find(({ state }) => state === 'updating'));
  if (other) return wait({ kind: 'oneAtATime', pod: other.slot.name });
  const relevant = isBroken ? [slot] : memberSlotsOf(input);
  const handingOver = relevant.find((each) => handOverOf(input, each) === 'running');
  if (handingOver) return wait({ kind: 'handingOver', pod: handingOver.name });
  const taken = isBroken ? undefined : otherDisruption(input, slotStates, candidate);
  if (taken) return wait(taken);
  const hasPrecondition = hooksOf(desired.options, 'precondition').length > 0;
  if (!hasRoles(input) && !hasPrecondition) return GO;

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
    const doubt = doubtOn(input);
    if (doubt) return wait(doubt);
    if (member.role === 'Unknown') {
      // A pod of the failed template may be ready and still unable to answer. It must not block its
      // repair.
      const isRepair = input.hold?.abandoned.includes(slot.runs ?? '');
      return isRepair ? GO : wait({ kind: 'unknownRole', pod: name, why: member.why });
    }
  }
  if (hasPrecondition && !isBroken) {
    if (answers.precondition?.uid !== uid) return ask({ kind: 'precondition', pod });
    const { failure } = answers.precondition;
    if (failure) return wait({ kind: 'precondition', pod: name, failure });
  }
  if (!leads || hooksOf(desired.options, 'handOver').length === 0) return GO;
  if (handOverOf(input, slot)) return wait({ kind: 'stillLeads', pod: name });
  const successor = successorOf(input, slotStates, member);
  return successor ? { kind: 'handOver', successor } : wait({ kind: 'noFollower', pod: name });
}

/** What an eviction, a scale-in or a rollout other than the candidate's own is doing to a member. */
function otherDisruption(
  input: PlannerInput,
  slotStates: SlotState[],
  candidate: Candidate,
): MemberWait | undefined {
  const rival = rivalOf(
    memberSlotsOf(input).flatMap(({ pod }) => pod ?? []),
    candidate,
    input.now,
  );
  if (rival) return rival;
  const surplus = input.layout.surplus?.find(({ leaving }) => leaving);
  if (surplus) return { kind: 'scaleIn', pod: surplus.name };
  const missing = slotStates.find(({ state, slot }) => state === 'outdated' && !slot.pod);
  return missing && { kind: 'missing', pod: missing.slot.name };
}

/** A turn that is not the candidate's own. A rollout hands over for one pod at a time by itself. */
export function rivalOf(
  pods: Pod[],
  { pod: own, by }: Pick<Candidate, 'pod' | 'by'>,
  now: number,
): (MemberWait & { kind: 'turn' }) | undefined {
  for (const pod of pods) {
    const turn = turnOf(pod, now);
    const isOwn = turn?.by === by && (by === 'rollout' || pod.metadata.uid === own.metadata.uid);
    if (turn && !isOwn) return { kind: 'turn', pod: pod.metadata.name, by: turn.by };
  }
  return undefined;
}

/** Its readiness gate is closed, and it runs as before. */
function isOnlyDrained(input: PlannerInput, pod: Pod): boolean {
  return isDraining(pod) && containersReady(pod) && !isRestarting(input, pod);
}

function handOverOf({ desired }: PlannerInput, { pod }: Slot): HookState | undefined {
  return pod && desired.hooks[hookKey('handOver', pod.metadata.uid)];
}

/** Each shard must have exactly one leader. Otherwise an election is under way, or worse. */
function doubtOn(input: PlannerInput): MemberWait | undefined {
  const leaders = new Map<string | undefined, string[]>();
  let silent: MemberWait | undefined;
  for (const slot of memberSlotsOf(input)) {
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

/**
 * A follower that need not hand over in turn, if there is one: on a node that is not cordoned, and
 * updated. One that waits to be evicted goes first, and may take over once it is back.
 */
function successorOf(
  input: PlannerInput,
  slotStates: SlotState[],
  leader: Member,
): HookCall['successor'] {
  const followers = slotStates.flatMap(({ down, state, slot: { pod } }) => {
    const member = memberOf(input, pod);
    const follows = member?.role === 'Follower' && member.shard === leader.shard;
    if (!pod || down || !follows || isEvictionBlocked(pod)) return [];
    const cost = 2 * Number(isOnCordonedNode(input.cluster, pod)) + Number(state !== 'updated');
    return [{ pod, cost }];
  });
  const { pod } = followers.sort((a, b) => a.cost - b.cost)[0] ?? {};
  return pod && { pod: pod.metadata.name, uid: pod.metadata.uid, ip: pod.status?.podIP ?? '' };
}
