/* Has the evictions and scale-ins of a managed StatefulSet with members follow a rollout's rules. */
import { milliseconds } from '../api/duration.js';
import { same } from '../api/fingerprint.js';
import type { Options } from '../api/spec.js';
import { MEMBERS_RESOURCES, membersObjects, membersRoleName } from '../disruption/role.js';
import { isScaledAway, liveMembersOf, waitsOf } from '../disruption/waits.js';
import { installationOf } from '../guard/role.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import { isOnCordonedNode } from '../nodes/cordon.js';
import type { KubeObject, Pod } from '../objects/objects.js';
import { hasReadyCondition, isRemovable } from '../objects/pod.js';
import { readManaged } from '../options/managed.js';
import { hasMembers, hooksOf } from '../progress/hook-calls.js';
import { type DisruptionMark, isEvictionBlocked, markOf } from '../stored/disruption-mark.js';
import { type Action, ONCE, versionsOf, warning } from './actions.js';
import { LEAVING } from './keep-guard.js';
import type { Observed } from './observed.js';

/** kubectl asks again every 5 s, and the autoscalers within 10 s. */
const DRAIN_GAVE_UP_AFTER_MS = 30_000;

const LONG_TURN_MS = 15_000;

export interface MembersDecision {
  actions: Action[];
  needsPods: boolean;
  /** What evictions and scale-ins wait for. Absent if this worker cannot tell. */
  waits?: string[];
}

/** Whether its pods are scaled away only by the workflow. Invalid options change nothing about that. */
export function keepsMembers(observed: Observed): boolean {
  const { target, members, worker, policyProblem } = observed;
  if (!adapterFor(target.kind).stableNames) return false;
  const managed = readManaged(observed);
  if (managed?.options && !policyProblem) return hasMembers(managed.options);
  const isMarked = !!members?.roles && installationOf(members.roles) === worker.installation;
  return isMarked && (!!managed || !!policyProblem);
}

export function decideMembers(observed: Observed): MembersDecision {
  const { target, admission, forbidden, members = {}, role, worker, cluster } = observed;
  const objects = Object.values(members).filter((each) => each !== undefined);
  const keepers = [role, ...objects].flatMap((each) => (each && installationOf(each)) ?? []);
  if (!admission || keepers.some((each) => each !== worker.installation)) {
    return { actions: [], needsPods: false };
  }
  const isNameTaken = objects.some((each) => !installationOf(each));
  const mayWrite = forbidden.length === 0 && !isNameTaken;
  if (!keepsMembers(observed)) {
    const remove: Action = { kind: 'unmarkMembers', basis: versionsOf(objects), ...LEAVING };
    return {
      actions: objects.length > 0 && mayWrite ? [remove] : [],
      needsPods: false,
      waits: [],
    };
  }
  const { options, holder } = readManaged(observed) ?? {};
  if (!options) return { actions: [], needsPods: true };

  const wanted = membersObjects(target, observed.workload, worker.installation, holder !== 'guard');
  const isMarked = MEMBERS_RESOURCES.every((each) => covers(members[each], wanted[each]));
  const mayMark = mayWrite && admission.kind !== 'notInstalled';
  const actions: Action[] =
    isMarked || !mayMark
      ? []
      : [{ kind: 'markMembers', objects: wanted, basis: versionsOf(objects) }];
  if (isNameTaken) {
    const message = `Its evictions are not checked, since the Role or RoleBinding ${membersRoleName(target)} belongs to someone else.`;
    actions.push(warning('NotGuarded', message));
  }
  if (!cluster) return { actions, needsPods: true };
  actions.push(...expireMarks(cluster, options), ...startWorkflow(cluster, options));
  return { actions, needsPods: true, waits: describeWaits(cluster) };
}

function covers(found: KubeObject | undefined, wanted: object): boolean {
  const essence = (object: object): unknown => {
    const { metadata, rules, subjects } = object as KubeObject & Record<string, unknown>;
    return [metadata.ownerReferences?.[0]?.uid, rules, subjects];
  };
  return found !== undefined && same(essence(found), essence(wanted));
}

function startWorkflow(cluster: ClusterState, options: Options): Action[] {
  const pods = liveMembersOf(cluster);
  const start = (causes: Pod[]): Action => ({
    kind: 'startDisruption',
    basis: causes.map(({ metadata }) => metadata.uid).join(),
    needsTemporal: true,
  });
  const isWaiting = (pod: Pod): boolean =>
    isEvictionBlocked(pod) || (isScaledAway(cluster, pod) && !isRemovable(pod));
  const waiting = pods.filter(isWaiting);
  const actions = waiting.length > 0 ? [start(waiting)] : [];
  // A run that was terminated has not given its turn back.
  const withTurn = pods.filter((pod) => markOf(pod).turn?.by === 'disruption');
  if (withTurn.length > 0) actions.push({ ...start(withTurn), afterMs: LONG_TURN_MS });

  const cordoned = pods.filter((pod) => isOnCordonedNode(cluster, pod));
  const others = pods.filter((pod) => !cordoned.includes(pod));
  const mayHandOver = hooksOf(options, 'handOver').length > 0 && others.some(hasReadyCondition);
  // Only the pods can tell who leads, so they are asked once for each way in which they are placed.
  if (mayHandOver && cordoned.length > 0) {
    const cause = start(cordoned);
    actions.push({ ...cause, basis: `${cause.basis} ${start(others).basis}`, ...ONCE });
  }
  return actions;
}

function describeWaits(cluster: ClusterState): string[] {
  const waits = waitsOf(cluster).map(({ message }) => message);
  const next = liveMembersOf(cluster).find(
    (pod) => isScaledAway(cluster, pod) && !isRemovable(pod),
  );
  const hasBegun = waitsOf(cluster).some(({ of }) => of === 'scaleIn');
  return next && !hasBegun ? [...waits, 'The scale-in waits for its workflow in Temporal'] : waits;
}

/** The next part of any mark that is no longer true. */
function expireMarks(cluster: ClusterState, { timeout }: Options): Action[] {
  const expiries = liveMembersOf(cluster).flatMap((pod) => {
    const { eviction, turn, scaleIn, failure } = markOf(pod);
    const parts: [at: number, change: DisruptionMark][] = [];
    if (turn) parts.push([turn.until, { turn: undefined }]);
    if (scaleIn && !isScaledAway(cluster, pod)) parts.push([0, { scaleIn: undefined }]);
    if (eviction?.why) {
      const givenUp = { ...eviction, why: undefined };
      parts.push([eviction.askedAt + DRAIN_GAVE_UP_AFTER_MS, { eviction: givenUp }]);
    } else if (eviction) {
      // A drain that comes back now and then must still reach its timeout.
      const keptMs = DRAIN_GAVE_UP_AFTER_MS + milliseconds(timeout);
      parts.push([eviction.askedAt + keptMs, { eviction: undefined }]);
    } else if (failure) parts.push([0, { failure: undefined }]);
    return parts.map(([notBefore, change]) => ({ pod, notBefore, change }));
  });
  const [first] = expiries.sort((a, b) => a.notBefore - b.notBefore);
  return first ? [{ kind: 'expireMark', ...first, basis: versionsOf([first.pod]) }] : [];
}
