import type { StayOptions } from '../api/contract.js';
import { matchesAny } from '../objects/selector.js';

const LISTS = ['restartAnnotations', 'skipInit', 'keepEmptyDirs'] as const;

/** What each option costs. */
export const CATCHES: Record<keyof StayOptions, string> = {
  restartAnnotations:
    'Init containers do not run again, so config that one of them renders stays old. If nothing needs a restart, use liveAnnotations.',
  skipInit: 'What it prepared stays as the old image left it, with the old config.',
  keepEmptyDirs:
    'If it copies its config into an emptyDir only when the file is missing, it starts on the old config.',
  restartInPlace:
    "Each restart adds the running digest to the pod's image, or removes it. With imagePullPolicy Always, a registry outage leaves it down.",
  maxUnavailable:
    'One pod is down while it restarts, where a surge starts a new one first. With one replica, that is downtime.',
};

/** Every option that any of them has. It leaves out what none has. */
export function unionOf(all: StayOptions[]): StayOptions {
  const lists = LISTS.map(
    (key) => [key, [...new Set(all.flatMap((each) => each[key] ?? []))]] as const,
  );
  const { maxUnavailable } = all.find((each) => each.maxUnavailable !== undefined) ?? {};
  return {
    ...Object.fromEntries(lists.filter(([, items]) => items.length > 0)),
    ...(all.some((each) => each.restartInPlace) && { restartInPlace: true }),
    ...(maxUnavailable !== undefined && { maxUnavailable }),
  };
}

/** The part of `needed` that `given` does not cover. */
export function lackOf(needed: StayOptions, given: StayOptions = {}): StayOptions {
  const lists = LISTS.map((key) => [
    key,
    needed[key]?.filter((item) => !matchesAny(given[key] ?? [], item)),
  ]);
  const restartInPlace = needed.restartInPlace && !given.restartInPlace;
  const maxUnavailable = given.maxUnavailable === undefined ? needed.maxUnavailable : undefined;
  return unionOf([
    { ...(Object.fromEntries(lists) as StayOptions), restartInPlace, maxUnavailable },
  ]);
}

/** The keys of `lacking`, with the items that `given` has too, since a list is replaced whole. */
export function addedTo(given: StayOptions, lacking: StayOptions): StayOptions {
  const all = Object.entries(unionOf([given, lacking]));
  return Object.fromEntries(all.filter(([key]) => key in lacking));
}
