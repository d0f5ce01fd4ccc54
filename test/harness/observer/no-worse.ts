import type { Entry } from '../../../sandbox/index.js';
import { CONTROLLER_MS, countOf, isUp, isWrite } from './budget.js';
import { isRemoval, sampleAt } from './disruptions.js';
import type { Evidence, Expectations } from './evidence.js';
import { firstRemovals, samplesBetween, seenBy, sortRemovals } from './interference.js';
import { fieldsOf, strategyOf } from './workloads.js';

/** A moment at which the workload's controller took a serving pod down. */
export interface Stop {
  pod: string;
  replicas: number;
  /** Pods that did not serve afterwards, apart from those that people had taken down. */
  down: number;
  /** The larger of the workload's own maxUnavailable and the user's. */
  allowed: number;
  /**
   * Of `down`, those that Stayput had just taken down within its budget. A pod says Ready through
   * most of a restart in place, so a controller that is let loose then cannot count it.
   */
  unseen: number;
}

export function judgeNoWorse(evidence: Evidence, expected: Expectations): string[] {
  return stopsOf(evidence, expected)
    .filter(({ down, allowed, unseen }) => down - unseen > allowed)
    .map(
      ({ pod, down, replicas, allowed }) =>
        `No worse: the controller removed ${pod}, which left ${down} of ${replicas} pods down; ${allowed} may be.`,
    );
}

export function stopsOf(evidence: Evidence, expected: Expectations): Stop[] {
  const { byController, byPeople } = sortRemovals(evidence, expected.interference);
  const own = strategyOf(evidence.before).rollingUpdate?.maxUnavailable ?? 1;
  const byHand = firstRemovals(evidence).filter(({ uid }) => byPeople.has(uid));
  const serving = new Set<string>();
  const counts: { time: number; serving: number }[] = [];
  /** The writes with which Stayput took down pods that do not serve again yet, by UID. */
  const inFlight = new Map<string, Entry>();
  const born = new Map<string, number>();
  const stops: Stop[] = [];
  /** The pods that the controller has removed, until their successors serve. */
  const replacing = new Set<string>();

  for (const entry of evidence.entries) {
    const { uid, time, sequence } = entry;
    if (!born.has(uid)) born.set(uid, sequence);
    const stopped = !isUp(entry) && serving.delete(uid);
    if (isUp(entry) && !serving.has(uid)) {
      serving.add(uid);
      replacing.delete(entry.pod);
      const precedes = (write: Entry) => isRemoval(write) && write.sequence < born.get(uid)!;
      if (!inFlight.delete(uid)) inFlight.delete([...inFlight.values()].find(precedes)?.uid ?? '');
    }
    if (stopped && isRemoval(entry) && byController.has(uid)) {
      const from = lastWhole(evidence, counts, time - CONTROLLER_MS);
      const sizes = samplesBetween(evidence, from, seenBy(evidence, entry)).map((s) => s.replicas);
      const replicas = Math.min(...sizes);
      const limit = (amount: number | string) => countOf(amount, Math.max(...sizes), Math.floor);
      const taken = byHand.filter((one) => one.time >= from && one.sequence < sequence).length;
      const recent = [...inFlight.values()].filter((write) => time - write.time < CONTROLLER_MS);
      stops.push({
        pod: entry.pod,
        replicas,
        down: replicas - serving.size - taken - overlookedBy(evidence, entry, replacing),
        allowed: Math.max(limit(own), limit(expected.maxUnavailable ?? own)),
        unseen: Math.min(recent.length, Math.max(1, limit(expected.maxUnavailable ?? own))),
      });
      replacing.add(entry.pod);
    } else if (stopped && isWrite(entry) && !(isRemoval(entry) && byPeople.has(uid))) {
      inFlight.set(uid, entry);
    }
    // In a surge, the pod that takes a removed one's place is the older of the two.
    if (inFlight.size > 0 && serving.size >= (sampleAt(evidence, entry)?.replicas ?? 0)) {
      for (const write of inFlight.values()) if (isRemoval(write)) inFlight.delete(write.uid);
    }
    counts.push({ time, serving: serving.size });
  }
  return stops;
}

/**
 * At a second new template, a Parallel StatefulSet's own update starts again from the top, and does
 * not wait for the lower pod that it was replacing. test/sandbox/no-worse/own-update.test.ts shows that.
 */
function overlookedBy({ before }: Evidence, { pod }: Entry, replacing: Set<string>): number {
  if (fieldsOf(before).spec.podManagementPolicy !== 'Parallel') return 0;
  const ordinalOf = (name: string) => Number(name.split('-').at(-1));
  return Number([...replacing].some((other) => ordinalOf(other) < ordinalOf(pod)));
}

/** The latest time, up to `latest`, at which every replica served. */
function lastWhole(
  { samples }: Evidence,
  counts: { time: number; serving: number }[],
  latest: number,
): number {
  for (let index = counts.findLastIndex(({ time }) => time <= latest); index >= 0; index--) {
    const until = Math.min(latest, (counts[index + 1]?.time ?? Infinity) - 1);
    const sample = samples.findLast(({ time }) => time <= until) ?? samples[0]!;
    if (counts[index]!.serving >= sample.replicas) return until;
  }
  return -Infinity;
}
