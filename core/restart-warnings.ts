import type { Context } from './context.js';
import { formatDuration } from './duration.js';
import { SINCE, lacks } from './features.js';
import { KEYS } from './keys.js';
import { initConfigOf } from './readers.js';
import type { Stale } from './standing.js';
import { onlyStartupProbed } from './startup.js';
import { some } from './words.js';

/** What the kubelet and other controllers do, or fail to do, when these pods restart in place. */
export function restartWarnings(context: Context, restarted: Stale[]): string[] {
  return [startupProbes, otherGates, initConfig].flatMap((warner) => warner(context, restarted));
}

export function versionWarnings({ world }: Context): string[] {
  const minor = world.server?.minor;
  if (!lacks(minor, 'supported')) return [];
  return [
    `Kubernetes 1.${minor} is older than 1.${SINCE.supported}, the oldest that Stayput supports.`,
  ];
}

function startupProbes(context: Context, restarted: Stale[]): string[] {
  const wait = restarted.reduce(
    (most, { slot }) => Math.max(most, context.startupWaitOn(slot.node)),
    0,
  );
  if (wait <= context.minReady) return [];
  const names = onlyStartupProbed(context.world.target.template.spec).map(({ name }) => name);
  return [
    `From kubelet 1.${SINCE.inheritedStart}, a restarted container with only a startupProbe (${some(names)}) reads as ready until that probe first runs, ` +
      `and may get traffic meanwhile. Each pod must therefore stay ready for ${formatDuration(wait)}. A readinessProbe avoids this.`,
  ];
}

function otherGates({ minReady }: Context, restarted: Stale[]): string[] {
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
    `The readiness gate ${some([...gates])} stays True through a restart in place, so it does not hold the rollout back. ` +
      `${advice} the time that its controller, such as a load balancer, needs to find a pod healthy again.`,
  ];
}

function initConfig(context: Context, restarted: Stale[]): string[] {
  const templates = new Set(restarted.map(({ slot }) => slot.runs));
  if (![...templates].some((key) => context.needsFrom(key)?.reloads)) return [];
  return initConfigOf(context.world.target.template.spec).map(
    ({ container, reads }) =>
      `The init container ${container} reads ${some(reads)} and does not run again, so what it made of that stays as it is. ` +
      'If that config has changed, use the strategy Recreate.',
  );
}
