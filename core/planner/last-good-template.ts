import type { Slot } from '../kinds/layout.js';
import { hasReadyCondition } from '../objects/pod.js';

/**
 * The key of the template to return to: the one that most ready pods run, other than the target.
 * It is not simply the workload's own template, since that may never have become ready.
 */
export function lastGoodTemplateOf(
  slots: Slot[],
  present: string,
  target: string,
  isKnown: (key: string) => boolean,
): string {
  const votes = new Map<string, number>([[present, present === target ? 0 : 0.5]]);
  for (const { pod, runs, skipReason } of slots) {
    if (!pod || !runs || skipReason || runs === target || !isKnown(runs)) continue;
    votes.set(runs, (votes.get(runs) ?? 0) + (hasReadyCondition(pod) ? slots.length + 1 : 1));
  }
  return [...votes].reduce((best, each) => (each[1] > best[1] ? each : best))[0];
}
