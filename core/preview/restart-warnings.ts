import { formatDuration } from '../api/duration.js';
import { KEYS } from '../api/keys.js';
import { listOf } from '../api/text.js';
import { SINCE, lacks } from '../objects/features.js';
import type { PlannerInput } from '../planner/planner-input.js';
import type { OutdatedSlot } from '../planner/slot-state.js';
import { initConfigOf } from '../update/field-readers.js';
import { onlyStartupProbed } from '../update/startup-probe.js';

/** What the kubelet and other controllers do, or fail to do, when these pods restart in place. */
export function restartWarnings(input: PlannerInput, restarted: OutdatedSlot[]): string[] {
  return [startupProbes, otherGates, initConfig].flatMap((warner) => warner(input, restarted));
}

export function versionWarnings({ cluster }: PlannerInput): string[] {
  const minor = cluster.server?.minor;
  if (!lacks(minor, 'supported')) return [];
  return [
    `Kubernetes 1.${minor} is older than 1.${SINCE.supported}, the oldest that Stayput supports.`,
  ];
}

function startupProbes(input: PlannerInput, restarted: OutdatedSlot[]): string[] {
  const wait = restarted.reduce(
    (most, { slot }) => Math.max(most, input.startupWaitOn(slot.node)),
    0,
  );
  if (wait <= input.minReady) return [];
  const names = onlyStartupProbed(input.target.template.spec).map(({ name }) => name);
  return [
    `From kubelet 1.${SINCE.inheritedStart}, a restarted container with only a startupProbe (${listOf(names)}) reads as ready until that probe first runs, ` +
      `and may get traffic meanwhile. Each pod must therefore stay ready for ${formatDuration(wait)}. A readinessProbe avoids this.`,
  ];
}

function otherGates({ minReady }: PlannerInput, restarted: OutdatedSlot[]): string[] {
  const gates = new Set(
    restarted
      .flatMap(({ slot }) => slot.pod?.spec.readinessGates ?? [])
      .map((gate) => gate.conditionType),
  );
  gates.delete(KEYS.gate);
  if (gates.size === 0) return [];
  const advice =
    minReady > 0 ? `Check that minReady (${formatDuration(minReady)}) covers` : 'Set minReady to';
  return [
    `The readiness gate ${listOf([...gates])} stays True through a restart in place, so it does not hold the rollout back. ` +
      `${advice} the time that its controller, such as a load balancer, needs to find a pod healthy again.`,
  ];
}

function initConfig(input: PlannerInput, restarted: OutdatedSlot[]): string[] {
  const templates = new Set(restarted.map(({ slot }) => slot.runs));
  if (![...templates].some((key) => input.changesFrom(key)?.reloads)) return [];
  return initConfigOf(input.target.template.spec).map(
    ({ container, reads }) =>
      `The init container ${container} reads ${listOf(reads)} and does not run again, so what it made of that stays as it is. ` +
      'If that config has changed, use the strategy Recreate.',
  );
}
