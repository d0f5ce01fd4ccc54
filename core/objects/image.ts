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
 * Another reference to the image that a container already runs. Patching it in restarts the
 * container. There is none unless the runtime reports a digest in the image's own repository.
 */
export function respell(image: string, written: string, imageId = ''): string | undefined {
  const { repository } = split(image);
  const running = split(imageId.replace(/^docker-pullable:\/\//, ''));
  if (!running.digest || qualified(running.repository) !== qualified(repository)) return undefined;
  // The new spelling always has the digest, since the bare tag may have moved to another image.
  const tag = split(image).tag ?? split(written).tag ?? 'latest';
  const tagged = `${repository}:${tag}@${running.digest}`;
  return image === tagged ? `${repository}@${running.digest}` : tagged;
}
