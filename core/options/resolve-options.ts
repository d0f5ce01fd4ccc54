/*
 * Every run of a workload has the same options, however it starts: its recipe, then its policies, then
 * its annotation, then the request, each overriding single keys.
 */
import { same } from '../api/fingerprint.js';
import type { Fields } from '../api/json.js';
import { keysOf, overlay, pickKeys } from '../api/option-keys.js';
import { recipeNamed } from '../api/recipes.js';
import { Refusal } from '../api/refusal.js';
import { REPLACE_OPTIONS } from '../api/requests.js';
import { isDuration, parse } from '../api/schema.js';
import { type Change, type Options, type WrittenOptions, completeOptions } from '../api/spec.js';
import type { OptionSources } from '../api/status.js';
import type { Workload } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { Hold } from '../stored/hold.js';
import type { OptionLayer, Managed } from './managed.js';

/** `revert` is a rollout that goes back to an earlier template. */
export type RunKind = 'rollout' | 'revert' | 'replace' | 'scale';

export interface ResolvedOptions {
  options: Options;
  from: OptionSources;
}

/** Going back is how a workload's owner ends an incident, so these options do not delay it. */
const WAITS = ['steps', 'checks', 'after', 'windows', 'leader.pauseBefore'];

/**
 * An `undo` to the revision before the present one, or a change back to the last good template of a
 * rollout that has not succeeded. Any older revision may be as untried today as a new one.
 */
export function goesBack(
  change: Change | undefined,
  changed: Workload,
  previous: string | undefined,
  hold?: Hold,
): boolean {
  if (change?.revision !== undefined && templateKey(changed.spec.template) === previous) {
    return true;
  }
  return hold !== undefined && templateKey(hold.good) === templateKey(changed.spec.template);
}

/** Whether a key that the workload gives applies to that kind of run. A request's keys all do. */
function applies(key: string, run: RunKind): boolean {
  const [option = ''] = key.split('.');
  switch (run) {
    case 'rollout':
      return true;
    case 'revert':
      return !WAITS.includes(key);
    case 'replace':
      // `order.by` applies so that two zones are not down together. `rollback` applies because a
      // pod's replacement may get an older template.
      return (
        (option in REPLACE_OPTIONS && key !== 'reason') || ['order.by', 'rollback'].includes(key)
      );
    case 'scale':
      return key === 'timeout';
  }
}

/** `workload` is undefined if it has no options, or if the request leaves them out. */
export function resolveOptions(
  workload: Pick<Managed, 'layers' | 'problem'> | undefined,
  request: WrittenOptions,
  run: RunKind,
): ResolvedOptions {
  if (workload?.problem) throw refusalOverOptions(workload.problem);
  // Checks are judged during timed steps, so a request that removes those removes the checks too.
  const dropsChecks = request.steps !== undefined && !request.steps.some(isDuration);
  const keeps = (key: string): boolean => applies(key, run) && !(dropsChecks && key === 'checks');
  const layers: OptionLayer[] = [
    ...(workload?.layers ?? []).map((each) => ({
      ...each,
      options: pickKeys(each.options, keeps),
    })),
    { source: 'request', options: request },
  ];
  const written = layers.reduce<Fields>((base, { options }) => overlay(base, options), {});
  const options = parse(completeOptions, written, 'spec');
  return { options, from: sourcesOf(layers, options) };
}

/** For a request that cannot go on because the workload's own options are invalid or unknown. */
export function refusalOverOptions(why: string): Refusal {
  return new Refusal(
    `${why.replace(/\.$/, '')}. To go on without the workload's options, set ignoreWorkloadOptions (--ignore-workload-options).`,
  );
}

function sourcesOf(layers: OptionLayer[], options: Options): OptionSources {
  const recipe = `recipe ${options.recipe}`;
  const ofRecipe = keysOf(recipeNamed(options.recipe) ?? {}).map(([key]) => key);
  const sources = new Map(ofRecipe.map((key) => [key, recipe]));
  const resolved = new Map(keysOf(options));
  for (const { source, options: written } of layers) {
    for (const [key, value] of keysOf(written)) {
      const followsRecipe = ofRecipe.includes(key) && !same(value, resolved.get(key));
      sources.set(key, followsRecipe ? `${recipe}, then ${source}` : source);
    }
  }
  sources.delete('reason');
  return Object.fromEntries(sources);
}
