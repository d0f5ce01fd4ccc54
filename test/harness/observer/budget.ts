import { milliseconds } from '../../../core/api/duration.js';
import type { Entry } from '../../../sandbox/index.js';
import { isBlamed, isRemoval, isRestart, sampleAt } from './disruptions.js';
import { duplicatePods } from './duplicates.js';
import type { Evidence, Expectations } from './evidence.js';
import { strategyOf } from './workloads.js';

/** The promise is about what Stayput sees, and others' writes take a moment to reach it. */
export const NOTICE_MS = 500;
/** A write that is later than this is at fault itself, however busy the machine was. */
const LONGEST_LAG_MS = 5000;
/** Of a pod that was ready before the rollout, only a timestamp in whole seconds tells the age. */
const TIMESTAMP_MS = 1000;
/** How long Kubernetes' controllers may take to act on a change. */
export const CONTROLLER_MS = 5000;

interface PodState {
  last: Entry;
  readySince: number;
  /** When it last went down, while available, by no write of Stayput's. */
  lostAt?: number;
  leaving?: boolean;
}

export const isUp = ({ ready, open, settled }: Entry) => ready && open && settled;
export const isWrite = (entry: Entry) =>
  isRemoval(entry) || ['patched', 'gate', 'drain'].includes(entry.type);

export function countOf(
  amount: number | string,
  replicas: number,
  round: (exact: number) => number,
) {
  return `${amount}`.endsWith('%')
    ? round((parseFloat(`${amount}`) * replicas) / 100)
    : Number(amount);
}

export function judgeBudget(evidence: Evidence, expected: Expectations): string[] {
  const { before, entries, since } = evidence;
  const own = strategyOf(before).rollingUpdate;
  const minReady = milliseconds(expected.minReady ?? `${before.spec.minReadySeconds ?? 0}s`);
  const notice = NOTICE_MS + Math.min(expected.lag?.() ?? 0, LONGEST_LAG_MS);
  const duplicates = duplicatePods(evidence);
  const pods = new Map<string, PodState>();
  const broken: string[] = [];

  for (const entry of entries) {
    const { time } = entry;
    const pod = pods.get(entry.uid) ?? { last: entry, readySince: time };
    const isAvailable = (one: PodState) => isUp(one.last) && time - one.readySince >= minReady;
    const justLost = (one: PodState) => time - (one.lostAt ?? -Infinity) < notice;
    const others = () => [...pods.values()].filter((one) => one !== pod);

    if (isUp(pod.last) && !isUp(entry)) {
      if (!isWrite(entry) || !isBlamed(evidence, entry)) {
        if (entry.sequence > since && isAvailable(pod)) pod.lostAt = time;
      } else if (!justLost(pod)) {
        const replicas = Math.min(...replicasAround(evidence, entry, notice));
        const allowed = Math.max(
          1,
          countOf(expected.maxUnavailable ?? own?.maxUnavailable ?? 1, replicas, Math.floor),
        );
        const down = replicas - others().filter((one) => isAvailable(one) || justLost(one)).length;
        if (down > allowed) {
          broken.push(
            `Budget: ${entry.type} ${entry.pod} left ${down} of ${replicas} pods down; ${allowed} may be.`,
          );
        }
      }
    }
    if (evidence.kind === 'Deployment' && entry.type === 'added' && entry.sequence > since) {
      // After someone else's scaling it is the controller that adds pods, by what it has seen.
      const delay = expected.interference ? Math.max(notice, CONTROLLER_MS) : notice;
      const replicas = Math.max(...replicasAround(evidence, entry, delay));
      const raised = expected.mayRaiseSurge && wasSurgeRaised(evidence, entry.resourceVersion);
      const most = replicas + countOf(own?.maxSurge ?? 0, replicas, Math.ceil) + (raised ? 1 : 0);
      // The controller also gives up pods that are still starting, whose next entry is no removal.
      const isGivenUp = ({ last: { uid } }: PodState) =>
        expected.interference !== undefined &&
        evidence.excused.has(uid) &&
        entries.some((one) => one.uid === uid && isRemoval(one) && one.time - time < CONTROLLER_MS);
      const count =
        others().filter((one) => !one.leaving && !isRetired(one, entry, entries) && !isGivenUp(one))
          .length + 1;
      if (count > most && !duplicates.includes(entry)) {
        broken.push(`Budget: ${entry.pod} made ${count} pods; surge allows ${most}.`);
      }
    }
    if (entry.ready && !pod.last.ready) {
      pod.readySince = entry.sequence > since ? time : time - TIMESTAMP_MS;
    }
    pods.set(
      entry.uid,
      Object.assign(pod, { last: entry, leaving: pod.leaving || isRemoval(entry) }),
    );
  }
  return broken;
}

/** Whether the live maxSurge was above the Deployment's own at any time before that version. */
export function wasSurgeRaised({ before, samples }: Evidence, resourceVersion?: string): boolean {
  const own = strategyOf(before).rollingUpdate?.maxSurge ?? 0;
  return samples.some(
    ({ maxSurge = 0, replicas, ...sample }) =>
      Number(sample.resourceVersion) < Number(resourceVersion ?? Infinity) &&
      countOf(maxSurge, replicas, Math.ceil) > countOf(own, replicas, Math.ceil),
  );
}

/**
 * Its ReplicaSet has been scaled down, and that controller has yet to delete it. Stayput marks a pod
 * before it scales, so no write comes between, though a marked pod's node may still be starting it.
 * Kubernetes counts a surge by replicas too.
 */
function isRetired({ last }: PodState, now: Entry, entries: Entry[]): boolean {
  const own = entries.filter(({ uid }) => uid === last.uid);
  const write = own.findLast((one) => one.sequence < now.sequence && isWrite(one));
  const isMarked =
    write?.type === 'patched' && !isRestart(write) && now.time - write.time < CONTROLLER_MS;
  const next = own.find((one) => one.sequence > now.sequence && (!isMarked || isWrite(one)));
  return next !== undefined && isRemoval(next) && next.time - now.time < CONTROLLER_MS;
}

/** The replica counts that Stayput may have gone by for that write. */
function replicasAround(evidence: Evidence, entry: Entry, notice: number): number[] {
  const { samples } = evidence;
  const newest = samples.indexOf(sampleAt(evidence, entry)!);
  const oldest = samples.findLastIndex(({ time }) => time < entry.time - notice);
  return samples
    .slice(Math.max(0, Math.min(oldest, newest)), newest + 1)
    .map(({ replicas }) => replicas);
}
