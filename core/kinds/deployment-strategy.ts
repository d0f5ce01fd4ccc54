import { same } from '../api/fingerprint.js';
import type { Options } from '../api/spec.js';
import { countOf } from '../api/steps.js';
import type { Deployment } from '../objects/objects.js';
import type { Hold } from '../stored/hold.js';
import { replicasOf } from './replicasets.js';

export type Strategy = NonNullable<Deployment['spec']['strategy']>;

/**
 * The live strategy without what the hold has written. A change by the owner during the hold is
 * kept.
 */
export function userStrategy({ spec }: Deployment, hold: Hold | undefined): Strategy {
  const live = spec.strategy ?? {};
  if (!hold?.replicaSets) return live;
  const before: Strategy = hold.strategy;
  const written: Strategy | undefined = hold.replicaSets.strategy;
  if (same(live, written)) return before;
  if (!written || !live.rollingUpdate) return live;
  const field = (name: 'maxSurge' | 'maxUnavailable'): number | string | undefined =>
    (live.rollingUpdate?.[name] === written.rollingUpdate?.[name] && before.rollingUpdate
      ? before
      : live
    ).rollingUpdate?.[name];
  const rollingUpdate = { maxSurge: field('maxSurge'), maxUnavailable: field('maxUnavailable') };
  return { ...live, rollingUpdate };
}

/** The strategy that the Deployment gets back. */
export function ownStrategy(workload: Deployment, hold: Hold | undefined): Strategy {
  return (hold?.rollingBack ? undefined : hold?.nextStrategy) ?? userStrategy(workload, hold);
}

export function surgeOf(workload: Deployment, hold: Hold | undefined): number {
  const { maxSurge = 0 } = ownStrategy(workload, hold).rollingUpdate ?? {};
  return countOf(maxSurge, replicasOf(workload), Math.ceil);
}

/** How many of `size` pods the Deployment's own strategy lets be down. */
export function ownMaxUnavailable(
  workload: Deployment,
  hold: Hold | undefined,
  size: number,
): number {
  return countOf(ownStrategy(workload, hold).rollingUpdate?.maxUnavailable ?? 1, size, Math.floor);
}

/** What the controller adds to `replicas` now. Undefined under the strategy Recreate. */
export function liveSurge(workload: Deployment): number | undefined {
  return workload.spec.strategy?.type === 'Recreate' ? undefined : surgeOf(workload, undefined);
}

export function strategyWithSurge(own: Strategy, maxSurge: number, replicas: number): Strategy {
  const { maxUnavailable = 0 } = own.rollingUpdate ?? {};
  // The API server does not allow both to be 0.
  const bothZero = maxSurge === 0 && countOf(maxUnavailable, replicas, Math.floor) === 0;
  const rollingUpdate = { maxSurge, maxUnavailable: bothZero ? 1 : maxUnavailable };
  return { type: 'RollingUpdate', rollingUpdate };
}

export function isRecreate({ spec }: Deployment): boolean {
  return spec.strategy?.type === 'Recreate';
}

/**
 * Whether every old pod stops before a new one starts, as the Deployment's own strategy Recreate has
 * it. An option that asks for pods to go a few at a time overrides that.
 */
export function stopsAllFirst(workload: Deployment, hold: Hold, options: Options): boolean {
  const { strategy, maxUnavailable, steps, skip, order, leader, hooks } = options;
  const lists = [steps, skip, order.first, order.last, hooks.precondition ?? []];
  const isGradual =
    maxUnavailable !== undefined || order.by || leader || lists.some(({ length }) => length > 0);
  return (
    hold.holder.kind === 'guard' &&
    ownStrategy(workload, hold).type === 'Recreate' &&
    replicasOf(workload) > 1 &&
    strategy === 'InPlaceIfPossible' &&
    !isGradual
  );
}
