import * as z from 'zod';
import { type Fields, isFields } from '../../core/api/json.js';
import { Refusal } from '../../core/api/refusal.js';
import { target as targetSchema } from '../../core/api/schema.js';
import { type SpecRequest, specRequest as schema } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import { shorten } from '../../core/api/text.js';
import type { ChangeFlags, GlobalFlags, PaceFlags } from '../flags.js';
import { check } from './check.js';
import {
  type Document,
  onlyMapping,
  parseDocuments,
  readDocuments,
  readMapping,
} from './documents.js';
import { fieldsOf, isTextOrAbsent } from './fields.js';
import { type Manifest, type Wanted, readManifest, readManifests } from './manifest.js';
import { checkNamespace, readTarget } from './target.js';
import { fileName, normalizeLines, refusalAt } from './text.js';

export type SpecFlags = GlobalFlags & ChangeFlags & PaceFlags & { toRevision?: number | string };

export interface Request {
  spec: SpecRequest;
  manifest?: Manifest;
}

/** Builds a spec from the arguments, the files and the flags. Flags override `--spec`. */
export async function readSpec(words: string[], flags: SpecFlags): Promise<Request> {
  const { file, requestFor } = await readInput(words, flags);
  return requestFor(file && readManifest(file.documents, file.name, file.wanted));
}

/** Like `readSpec`, but gives a spec for each workload of a file if no target picks one. */
export async function readSpecs(words: string[], flags: SpecFlags): Promise<Request[]> {
  const { file, requestFor } = await readInput(words, flags);
  if (!file) return [requestFor()];
  return readManifests(file.documents, file.name, file.wanted).map(requestFor);
}

interface Input {
  /** What `-f` gave, and as much of the target as was given elsewhere. */
  file?: { documents: Document[]; name: string; wanted: Wanted };
  requestFor: (manifest?: Manifest) => Request;
}

async function readInput(words: string[], flags: SpecFlags): Promise<Input> {
  if (flags.filename === '-' && flags.spec === '-') {
    throw new Refusal('Only one of -f and --spec can be standard input.');
  }
  const document = flags.spec === undefined ? undefined : await readMapping(flags.spec, 'spec');
  const written = document?.value ?? {};
  if (document && 'apiVersion' in written) {
    throw refusalAt(document.file, document.lineOf([]), 'this is a manifest, which goes with -f.');
  }
  // `--image` takes many values, so a target that follows it arrives among them.
  const targetWords = words.length === 0 ? (flags.image ?? []).filter(couldBeTarget) : [];
  const images = (flags.image ?? []).filter((word) => !targetWords.includes(word));
  const namespace = namespaceOf(flags.namespace, document);
  const fallback = namespace === undefined ? flags.contextNamespace?.() : undefined;
  const typed = [...words, ...targetWords];
  const mustBeTyped = !document && flags.filename === undefined;
  const named =
    typed.length > 0 || mustBeTyped ? readTarget(typed, namespace ?? fallback) : undefined;

  const target =
    named ??
    overlay(written.target, { namespace: namespace ?? (written.target ? fallback : undefined) });
  const requestFor = (manifest?: Manifest): Request => {
    const change = overlay(written.change, {
      images: overlay(fieldsOf(written.change).images, readImages(images)),
      patch: flags.patch === undefined ? undefined : readPatch(flags.patch),
      restart: flags.restart,
      manifest: manifest?.workload,
      revision: flags.toRevision,
    });
    const fields = { target: manifest?.target ?? target, change, ...optionsOf(flags) };
    return { spec: check(schema, overlay(written, fields) as Fields, 'spec', document), manifest };
  };
  if (flags.filename === undefined) return { requestFor };
  const wanted = { ...targetIfNamed(target, document), namespace, fallback };
  const documents = await readDocuments(flags.filename);
  return { file: { documents, name: fileName(flags.filename), wanted }, requestFor };
}

function optionsOf(flags: PaceFlags): Fields {
  return {
    takeOver: flags.takeOver,
    ignoreWorkloadOptions: flags.ignoreWorkloadOptions,
    strategy: flags.strategy,
    steps: flags.steps,
    maxUnavailable: flags.maxUnavailable,
    minReady: flags.minReady,
    timeout: flags.timeout,
    onFailure: flags.onFailure,
    rollback: flags.rollback,
    recipe: flags.recipe,
    pin: flags.pin,
    prePull: flags.prePull,
    allowOwned: flags.allowOwned,
    reason: flags.reason,
    skip: flags.skip,
    after: flags.after,
    restartInPlace: flags.restartInPlace,
    skipInit: flags.skipInit,
    keepEmptyDirs: flags.keepEmptyDirs,
    drain: flags.drain,
    allowRemoval: flags.allowRemoval,
    restartAnnotations: flags.restartAnnotation,
    liveAnnotations: flags.liveAnnotation,
  };
}

/** Beside a manifest, a spec may leave out the target or give only its namespace. */
function targetIfNamed(target: unknown, document?: Document<Fields>): Target | undefined {
  if (!fieldsOf(target).name) return undefined;
  return check(z.object({ target: targetSchema }), { target }, 'spec', document).target;
}

/**
 * Sets the defined fields of `over` on `base`. A `base` that is not a mapping is returned as it is,
 * for the schema to refuse.
 */
function overlay(base: unknown, over: Fields): unknown {
  const given = Object.entries(over).filter(([, value]) => value !== undefined);
  if (given.length === 0 || !isFields(base ?? {})) return base;
  return { ...fieldsOf(base), ...Object.fromEntries(given) };
}

function namespaceOf(flag: string | undefined, document?: Document<Fields>): string | undefined {
  if (flag !== undefined) checkNamespace(flag);
  if (!document) return flag;
  const refuse = (cause: string): Refusal =>
    refusalAt(document.file, document.lineOf(['target', 'namespace']), cause);
  const { namespace } = fieldsOf(document.value.target);
  if (!isTextOrAbsent(namespace)) throw refuse('target.namespace is not text. Put it in quotes.');
  if (namespace && flag && namespace !== flag) {
    throw refuse(`the target is in namespace ${shorten(namespace, 80)}, but -n asks for ${flag}.`);
  }
  return flag ?? namespace ?? undefined;
}

function couldBeTarget(word: string, index: number): boolean {
  return index > 0 && !/[=:@]/.test(word);
}

function readImages(words: string[]): Fields {
  const images = new Map<string, string>();
  for (const word of words.flatMap((each) => each.split(','))) {
    const [, name, image] = /^([a-z\d][^=]*)=(.+)$/is.exec(word) ?? [];
    if (!name || !image) {
      const got = shorten(word, 80);
      throw new Refusal(`--image takes CONTAINER=IMAGE, such as app=cache:2 (got "${got}").`);
    }
    if ((images.get(name) ?? image) !== image) {
      throw new Refusal(`--image gives container ${shorten(name, 80)} two different images.`);
    }
    images.set(name, image);
  }
  return Object.fromEntries(images);
}

function readPatch(text: string): Fields {
  return onlyMapping(parseDocuments(normalizeLines(text), '--patch'), '--patch', 'patch').value;
}
