import { createHash } from 'node:crypto';
import type { Knobs } from './knobs.js';

export interface Image {
  /** With its registry, as containerd spells it. */
  repository: string;
  digest: string;
  /** What a container's status calls it: the first tag held for the digest, if any. */
  shownAs: string;
  /** The words of its tag, which say how it behaves. */
  words: string[];
}

const REFERENCE =
  /^([a-zA-Z0-9.-]+(?::\d+)?\/)?([a-z0-9][a-z0-9._/-]*)(?::([\w][\w.-]*))?(?:@(sha256:[0-9a-f]{64}))?$/;

/** Remembered so that an image named by its digest behaves as it did under its tag. */
const tagsByDigest = new Map<string, string>();

/** Every well-formed name exists, and its digest follows from its last path segment and tag. */
export function resolveImage(reference: string): Image | undefined {
  const [, first = '', rest, spelledTag = 'latest', pinned] = REFERENCE.exec(reference) ?? [];
  if (rest === undefined) return undefined;
  const repository = qualified(first, rest);
  const content = spelledTag.replace(/-alias(?=-|$)/, '');
  const digest = pinned ?? sha256(`${rest.split('/').pop()}:${content}`);
  if (!pinned) tagsByDigest.set(digest, content);
  const tag = tagsByDigest.get(digest);
  return {
    repository,
    digest,
    shownAs: tag ? `${repository}:${tag}` : sha256(digest),
    words: tag?.split('-').slice(1) ?? [],
  };
}

export function imageIdOf({ repository, digest }: Image, style: Knobs['imageId']): string {
  if (style === 'bare') return sha256(digest);
  return `${style === 'import' ? 'docker.io/library/import-2025-01-01' : repository}@${digest}`;
}

function qualified(first: string, rest: string): string {
  const hasRegistry = /[.:]|^localhost\/$/.test(first);
  if (hasRegistry && first !== 'docker.io/') return first + rest;
  const name = hasRegistry ? rest : first + rest;
  return `docker.io/${name.includes('/') ? name : `library/${name}`}`;
}

function sha256(text: string): string {
  return `sha256:${createHash('sha256').update(text).digest('hex')}`;
}
