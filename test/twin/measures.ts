import type { Kind } from '../../core/api/target.js';
import type { Workload } from '../../core/objects/objects.js';
import type { Entry } from '../../sandbox/index.js';
import { isUp, isWrite } from '../harness/observer/budget.js';
import { isRemoval } from '../harness/observer/disruptions.js';
import { countsOf } from '../harness/observer/health.js';
import { replicasOf, strategyOf } from '../harness/observer/workloads.js';
import { verdictOf } from './status.js';

// What is measured of both sides in the same way. None of it comes from Stayput.

export interface Recording {
  /** The nodes' journal. */
  entries: Entry[];
  statuses: { time: number; workload: Workload }[];
  /** Each version of the Service's EndpointSlice, with the pods that it sends requests to. */
  listings: { time: number; version: number; uids: string[] }[];
  /** After each write of a ReplicaSet: how many ready pods the ReplicaSets were told to keep. */
  scalings: { time: number; kept: number }[];
  /** By UID: when the scenario itself took the pod down. */
  losses: Map<string, number>;
}

export interface Takedown {
  time: number;
  pod: string;
  /** How many replicas did not serve afterwards. */
  short: number;
}

const statusAt = ({ statuses }: Recording, { resourceVersion }: Entry) =>
  statuses.findLast(
    ({ workload }) => Number(workload.metadata.resourceVersion) < Number(resourceVersion),
  ) ?? statuses[0]!;

/** Each time that a serving pod was taken down, other than by the scenario. */
export function takedownsOf(recording: Recording): Takedown[] {
  const serving = new Set<string>();
  return recording.entries.flatMap((entry) => {
    const { uid, time, pod } = entry;
    if (isUp(entry)) serving.add(uid);
    if (isUp(entry) || !serving.delete(uid) || !isWrite(entry) || recording.losses.has(uid)) {
      return [];
    }
    return [{ time, pod, short: replicasOf(statusAt(recording, entry).workload) - serving.size }];
  });
}

/**
 * How many pods were not ready or were given up, by each status and each scaling since that time. A
 * new pod can get ready before a busy controller's takedown has happened, and so make up for it by
 * luck. None counts if the scenario has taken or added pods meanwhile.
 */
export function dipsOf(
  kind: Kind,
  { statuses, scalings, losses }: Recording,
  since: number,
): number[] {
  const first = Math.max(
    0,
    statuses.findLastIndex(({ time }) => time <= since),
  );
  const counts = statuses
    .slice(first)
    .map(({ workload }) => countsOf(kind, workload))
    .filter(({ observed }) => observed);
  const isDisturbed =
    [...losses.values()].some((time) => time > since) ||
    counts.some(({ wanted }) => wanted !== counts[0]!.wanted);
  if (isDisturbed || !counts[0]) return [];
  const kept = scalings.filter(({ time }) => time > since).map(({ kept }) => kept);
  return [...counts.map(({ ready }) => ready), ...kept].map((up) => counts[0]!.wanted - up);
}

/**
 * The pods whose container was stopped or absent while the Service sent it requests that another
 * pod could have taken. A deletion and the Service's news of it always race, so those are kept apart.
 */
export function exposuresOf({ entries, listings, losses }: Recording) {
  const exposed = { deleted: [] as string[], restarted: [] as string[] };
  for (const stop of entries.filter(({ type, uid }) => type === 'stopping' && !losses.has(uid))) {
    const own = entries.filter(({ uid }) => uid === stop.uid);
    const cause = own.findLast(
      (entry) => entry.sequence < stop.sequence && (isRemoval(entry) || entry.restarts?.length),
    );
    if (!cause) continue;
    const back =
      own.find(
        (entry) => entry.sequence > stop.sequence && (entry.type === 'ready' || isRemoval(entry)),
      )?.time ?? Infinity;
    const before = listings.findLastIndex(({ version }) => version < Number(cause.resourceVersion));
    const during = listings
      .slice(Math.max(0, before))
      .filter(({ time }, index) => index === 0 || time < back);
    if (during.some(({ uids }) => uids.includes(stop.uid) && uids.length > 1)) {
      exposed[isRemoval(cause) ? 'deleted' : 'restarted'].push(stop.pod);
    }
  }
  return exposed;
}

/**
 * The pods that started beside one of another image, although the strategy had been Recreate since
 * they were given theirs. Neither side can hold back a pod that an earlier strategy has created, and
 * one that joins a serving pod of its own image brings no versions together.
 */
export function overlapsOf(recording: Recording): string[] {
  const running = new Map<string, string | undefined>();
  const serving = new Set<string>();
  return recording.entries.flatMap((entry) => {
    const { type, uid, image } = entry;
    if (entry.ready) serving.add(uid);
    else serving.delete(uid);
    if (['stopped', 'crashed', 'gone'].includes(type)) running.delete(uid);
    if (type !== 'started') return [];
    running.set(uid, image);
    const given = recording.entries.findLast(
      (each) =>
        each.uid === uid &&
        each.sequence < entry.sequence &&
        (each.type === 'added' || each.restarts?.length),
    );
    const isRecreate = [given ?? entry, entry].every(
      (each) => strategyOf(statusAt(recording, each).workload).type === 'Recreate',
    );
    const joins = [...serving].some((other) => other !== uid && running.get(other) === image);
    return isRecreate && !joins && new Set(running.values()).size > 1 ? [entry.pod] : [];
  });
}

/** The serving pods that had never started the template's image when the status read as rolled out. */
export function falseSuccessesOf(kind: Kind, { statuses, entries }: Recording): string[] {
  return statuses.flatMap(({ time, workload }) => {
    if (verdictOf(kind, workload) !== 'done') return [];
    const image = workload.spec.template.spec?.containers[0]?.image;
    const partition = strategyOf(workload).rollingUpdate?.partition ?? 0;
    const version = Number(workload.metadata.resourceVersion);
    // A watch is late, so whatever had happened by the time that the status arrived counts for it.
    const known = entries.filter(
      (entry) => entry.time <= time || Number(entry.resourceVersion) < version,
    );
    const latest = new Map(known.map((entry) => [entry.uid, entry]));
    return [...latest.values()]
      .filter(({ uid }) =>
        known.some(
          (each) =>
            each.uid === uid && each.type === 'added' && Number(each.resourceVersion) < version,
        ),
      )
      .filter(
        (entry) =>
          entry.ready &&
          !known.some(
            (each) =>
              each.uid === entry.uid &&
              (isRemoval(each) || (each.type === 'started' && each.image === image)),
          ),
      )
      .filter(({ pod }) => {
        const ordinal = Number(pod.split('-').at(-1));
        return kind !== 'StatefulSet' || (ordinal >= partition && ordinal < replicasOf(workload));
      })
      .map(({ pod }) => `${pod} without ${image}`);
  });
}
