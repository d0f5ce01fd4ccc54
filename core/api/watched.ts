import { type Document, isScalar, parseDocument, visit } from 'yaml';
import type * as z from 'zod';
import type { KubeObject } from '../kube/objects.js';
import { templateKey } from '../kube/template.js';
import type { Hold } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import { Refusal } from './refusal.js';
import { parse } from './schema.js';
import { type Options, watchedSpec } from './spec.js';
import { bytesOf, shorten } from './text.js';

export type WatchedOptions = z.output<typeof watchedSpec>;

export interface Watched {
  /** Absent when the annotation cannot be read. */
  options?: WatchedOptions;
  problem?: string;
}

type Watchable = KubeObject & { spec: { updateStrategy?: { type?: string } } | object };

/** Anyone who may edit a workload can write the annotation, and parsing it blocks the worker. */
export const WATCHED_BYTES = 32 * 1024;
const LONGEST_PROBLEM = 500;

const cache = new WeakMap<KubeObject, Watched>();

/** What the annotation `stayput.dev/rollout` asks for, in JSON or YAML. */
export function readWatched(workload: Watchable): Watched | undefined {
  const text = workload.metadata.annotations?.[KEYS.watch];
  if (text === undefined) return undefined;
  if (!cache.has(workload)) cache.set(workload, readText(text, workload));
  return cache.get(workload);
}

/** The options with which a worker rolls out the template of that key. */
export function optionsToRollOut(
  watched: WatchedOptions,
  hold: Hold | undefined,
  template: string,
): Options {
  const options = { ...watched };
  delete options.group;
  // Reverting the template is how its owner rolls back, and a rollback has no steps.
  const reverts = hold !== undefined && templateKey(hold.good) === template;
  return reverts ? { ...options, steps: [], checks: [] } : options;
}

function readText(text: string, { spec }: Watchable): Watched {
  if (!('updateStrategy' in spec) || spec.updateStrategy?.type !== 'OnDelete') {
    const problem = `${KEYS.watch} needs a StatefulSet or DaemonSet with updateStrategy OnDelete.`;
    return { problem };
  }
  try {
    return { options: parse(watchedSpec, valueOf(text), `annotation ${KEYS.watch}`) };
  } catch (error) {
    const { message } = error as Error;
    const [cause] = message.split('\n');
    const problem =
      error instanceof Refusal ? message : `Invalid annotation ${KEYS.watch}: ${cause}`;
    return { problem: shorten(problem, LONGEST_PROBLEM) };
  }
}

function valueOf(text: string): unknown {
  if (bytesOf(text) > WATCHED_BYTES) {
    throw new Refusal(`The annotation ${KEYS.watch} is larger than ${WATCHED_BYTES / 1024} KiB.`);
  }
  // The library's check for repeated keys, and its pretty errors, both take quadratic time.
  const document = parseDocument(text, {
    logLevel: 'error',
    uniqueKeys: false,
    prettyErrors: false,
    stringKeys: true,
  });
  const [fault] = document.errors;
  if (fault) throw new Error(`${fault.message}, at character ${fault.pos[0] + 1}`);
  refuseRepeatedKeys(document);
  return document.toJS({ maxAliasCount: 100 }) ?? {};
}

function refuseRepeatedKeys(document: Document): void {
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        const name = isScalar(key) ? key.value : key;
        if (seen.has(name)) throw new Error(`the key ${String(name)} is given twice`);
        seen.add(name);
      }
    },
  });
}
