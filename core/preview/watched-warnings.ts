import { same } from '../api/fingerprint.js';
import { type Options, type Spec, options } from '../api/spec.js';
import { nameOf } from '../api/target.js';
import { listOf } from '../api/text.js';
import { optionsToRollOut, readWatched } from '../api/watched.js';
import type { Workload } from '../kube/objects.js';
import { templateKey } from '../kube/template.js';
import { storedHold } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';

const DEFAULTS = options.parse({});

/**
 * The options that differ from their defaults. A parsed request no longer shows which ones the user
 * set.
 */
export function nonDefaultOptions(all: Options): Partial<Options> {
  const names = Object.keys(options.shape) as (keyof Options)[];
  const explicit = names.filter((name) => !same(all[name], DEFAULTS[name]));
  return Object.fromEntries(explicit.map((name) => [name, all[name]]));
}

/** What to know before a command, rather than the worker, rolls out a watched workload. */
export function watchedWarnings(live: Workload, spec: Spec, writesSpec: boolean): string[] {
  const watched = readWatched(live)?.options;
  if (!watched) return [];
  const explicit = nonDefaultOptions(spec);
  const annotated = nonDefaultOptions(
    optionsToRollOut(watched, storedHold(live), templateKey(live.spec.template)),
  );
  const unused = Object.keys(annotated).filter((name) => name !== 'reason' && !(name in explicit));
  const warnings = [
    writesSpec &&
      `${nameOf(spec.target)} is watched, and this writes its spec. ` +
        `${spec.change?.revision ? 'Revert' : 'Make the change'} at its source too, or the next deployment from there undoes it.`,
    unused.length > 0 &&
      `A rollout by command takes no options from the annotation ${KEYS.watch}, which sets ${listOf(unused, 10)}.`,
  ];
  return warnings.filter((warning) => warning !== false);
}
