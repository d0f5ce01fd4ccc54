interface Reference {
  repository: string;
  tag?: string;
  digest?: string;
}

function split(image: string): Reference {
  const [named = '', digest] = image.split('@');
  const [, repository = named, tag] = /^(.*?)(?::([\w][\w.-]*))?$/.exec(named) ?? [];
  return { repository, tag, digest };
}

function qualified(repository: string): string {
  const name = repository.replace(/^(index\.)?docker\.io\//, '');
  const [first = '', ...rest] = name.split('/');
  if (rest.length === 0) return `docker.io/library/${name}`;
  return /[.:]|^localhost$/.test(first) ? name : `docker.io/${name}`;
}

/** The digest in a container status's `imageID`. */
export function digestOf(imageId: string | undefined): string | undefined {
  return /sha\d+:[0-9a-f]+$/.exec(imageId ?? '')?.[0];
}

/** The last part of the repository, and the numbers that the tag begins with, as in `v7.2.4-alpine`. */
export function releaseOf(image: string): { name: string; version?: number[] } {
  const { repository, tag = '' } = split(image);
  const version = /^(?:v|pg)?(\d{1,4}(?:\.\d+){0,2})(?:$|[._-])/.exec(tag)?.[1];
  return { name: repository.split('/').at(-1) ?? '', version: version?.split('.').map(Number) };
}

export function repositoryOf(image: string): string {
  return split(image).repository;
}

export function hasDigest(image: string): boolean {
  return split(image).digest !== undefined;
}

/** Whether a pod's image is the wanted one, also after `respell` has added a digest to it. */
export function isSpellingOf(image: string, wanted: string): boolean {
  const [own, other] = [split(image), split(wanted)];
  if (!own.digest || own.repository !== other.repository) return image === wanted;
  if (other.digest) return own.digest === other.digest;
  return own.tag === undefined || own.tag === (other.tag ?? 'latest');
}

/**
 * Another reference to a container's image, so that patching it in restarts the container. The
 * digest that it runs is added to the tag, and the next restart removes it again. `written` is the
 * image that a new pod would get. Undefined unless the runtime reports a digest in the image's own
 * repository.
 */
export function respell(image: string, written: string, imageId = ''): string | undefined {
  const { repository } = split(image);
  const running = split(imageId.replace(/^docker-pullable:\/\//, ''));
  if (!running.digest || qualified(running.repository) !== qualified(repository)) return undefined;
  const { tag, digest: pinned } = split(written);
  const withDigest = `${repository}:${tag ?? 'latest'}@${running.digest}`;
  if (image !== withDigest) return withDigest;
  if (!pinned) return tag ? `${repository}:${tag}` : repository;
  // A template's own digest has to stay. Beside a digest, a runtime ignores the tag.
  return `${repository}${tag ? `:${tag}-restarted` : ''}@${running.digest}`;
}
