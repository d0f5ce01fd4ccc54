import { Refusal } from '../../core/refusal.js';
import { spec as schema, type Spec } from '../../core/spec.js';
import type { Target } from '../../core/target.js';
import type { ChangeFlags, GlobalFlags, PaceFlags } from '../flags.js';
import { check } from './check.js';
import { onlyMapping, parseDocuments, readDocuments, readMapping } from './documents.js';
import type { Document } from './documents.js';
import { fieldsOf, type Fields } from './fields.js';
import { readManifest, type Manifest } from './manifest.js';
import { checkNamespace, readTarget } from './target.js';
import { faultAt, fileName } from './text.js';

export type SpecFlags = GlobalFlags & ChangeFlags & PaceFlags & { toRevision?: number | string };

/** Makes one spec of the target's words, the files and the flags, which override `--spec`. */
export async function readSpec(
  words: string[],
  flags: SpecFlags,
): Promise<{ spec: Spec; manifest?: Manifest }> {
  if (flags.filename === '-' && flags.spec === '-') {
    throw new Refusal('Only one of -f and --spec can be standard input.');
  }
  const document = flags.spec === undefined ? undefined : await readMapping(flags.spec, 'spec');
  const written = document?.value ?? {};
  if (document && 'apiVersion' in written) {
    throw faultAt(document.file, document.lineOf([]), 'this is a manifest, which goes with -f.');
  }
  // `--image` takes many values, so a target that follows it arrives among them.
  const stray = words.length === 0 ? (flags.image ?? []).filter(couldBeTarget) : [];
  const images = (flags.image ?? []).filter((word) => !stray.includes(word));
  const namespace = namespaceOf(flags.namespace, document);
  const typed = [...words, ...stray];
  const mustBeTyped = !document && flags.filename === undefined;
  const named = typed.length > 0 || mustBeTyped ? readTarget(typed, namespace) : undefined;

  let target = named ?? overlay(written.target, { namespace });
  let manifest: Manifest | undefined;
  if (flags.filename !== undefined) {
    const wanted = { ...fieldsOf(target), namespace } as Partial<Target>;
    manifest = readManifest(await readDocuments(flags.filename), fileName(flags.filename), wanted);
    target = manifest.target;
  }
  const change = overlay(written.change, {
    images: overlay(fieldsOf(written.change).images, readImages(images)),
    patch: flags.patch === undefined ? undefined : readPatch(flags.patch),
    restart: flags.restart,
    manifest: manifest?.workload,
    revision: flags.toRevision,
  });
  const input = overlay(written, { target, change, ...optionsOf(flags) }) as Fields;
  return { spec: check(schema, input, 'spec', document), manifest };
}

function optionsOf(flags: PaceFlags): Fields {
  const { strategy, steps, maxUnavailable, minReady, timeout, onFailure, pin, prePull } = flags;
  const { allowOwned, reason, skip, restartInPlace, skipInit, drain } = flags;
  return {
    ...{ strategy, steps, maxUnavailable, minReady, timeout, onFailure, pin, prePull },
    ...{ allowOwned, reason, skip, restartInPlace, skipInit, drain },
    allowRemoval: flags.allowRemoval,
    restartAnnotations: flags.restartAnnotation,
    liveAnnotations: flags.liveAnnotation,
  };
}

/** With nothing to put over it, a value stays as written, for the schema to judge. */
function overlay(base: unknown, over: Fields): unknown {
  const given = Object.entries(over).filter(([, value]) => value !== undefined);
  return given.length === 0 ? base : { ...fieldsOf(base), ...Object.fromEntries(given) };
}

function namespaceOf(flag: string | undefined, document?: Document<Fields>): string | undefined {
  const { namespace } = fieldsOf(document?.value.target);
  if (flag === undefined) return typeof namespace === 'string' ? namespace : undefined;
  if (!document || !namespace || namespace === flag) return checkNamespace(flag);
  const cause = `the target is in namespace ${String(namespace)}, but -n asks for ${flag}.`;
  throw faultAt(document.file, document.lineOf(['target', 'namespace']), cause);
}

function couldBeTarget(word: string, index: number): boolean {
  return index > 0 && !/[=:@]/.test(word);
}

function readImages(words: string[]): Fields {
  const images = new Map<string, string>();
  for (const word of words.flatMap((each) => each.split(','))) {
    const [, name, image] = /^([^=]+)=(.+)$/s.exec(word) ?? [];
    if (!name || !image) {
      throw new Refusal(`--image takes CONTAINER=IMAGE, such as app=cache:2 (got "${word}").`);
    }
    if ((images.get(name) ?? image) !== image) {
      throw new Refusal(`--image gives container ${name} two different images.`);
    }
    images.set(name, image);
  }
  return Object.fromEntries(images);
}

function readPatch(text: string): Fields {
  return onlyMapping(parseDocuments(text, '--patch'), '--patch', 'patch').value;
}
