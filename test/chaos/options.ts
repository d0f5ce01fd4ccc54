import { isDeepStrictEqual } from 'node:util';
import type { SpecInput } from '../../core/api/spec.js';
import { hooksOf } from './hooks.js';
import { type Version, oldVersion } from './manifest.js';
import { CHECKED } from './prometheus.js';
import type { Scenario } from './scenario.js';
import type { Stage } from './stage.js';

export type Options = Omit<SpecInput, 'target' | 'change'>;

/** What a message says of the check that is meant to fail. */
export const FAILED_CHECK = 'check targets was 1';

/** Those that `rollout` and `replace` share. */
export function commonOptions(stage: Stage, scenario: Scenario) {
  const { maxUnavailable, minReady, gate, pin = 'None', kind, hook } = scenario;
  return {
    ...{ maxUnavailable, minReady, timeout: '4m' },
    ...(gate && { drain: '100ms' }),
    ...(kind === 'StatefulSet' && { pin }),
    ...(hook && { hooks: hooksOf(stage.hooks, hook) }),
  } satisfies Options;
}

/** A way back to the old version has no steps. */
export function rolloutOptions(stage: Stage, scenario: Scenario, toward: Version): Options {
  const { canary, check, onFailure, prePull } = scenario;
  const common = { ...commonOptions(stage, scenario), onFailure, prePull };
  if (isDeepStrictEqual(toward, oldVersion(scenario))) return common;
  if (!check) return { ...common, steps: canary ? [canary, 'pause'] : [] };
  const bound = check === 'passes' ? { min: 1 } : { max: 0 };
  return { ...common, steps: [1, '2s'], checks: [{ name: 'targets', query: CHECKED, ...bound }] };
}
