import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fillEntry } from '../../local/programs/cache.js';
import { install } from '../../local/programs/conda.js';
import { type FindOptions, cacheOf, installerOf } from '../../local/programs/find.js';

/** An image of this registry is a real program, and its tag is the version. */
export const PROGRAM_REGISTRY = 'programs.sandbox';

/** conda-forge's package for each image. */
const PACKAGES = new Map([
  ['redis', 'redis-server'],
  ['valkey', 'valkey-server'],
  ['etcd', 'etcd'],
  ['postgres', 'postgresql'],
  ['opensearch', 'opensearch'],
]);

/** The folder that has the image's `bin`. It is fetched the first time. */
export async function findServer(image: string, options: FindOptions = {}): Promise<string> {
  const [, name = '', version] = /\/([a-z]+):(\d[\d.]*)(-[a-z-]+)?$/.exec(image) ?? [];
  const known = PACKAGES.get(name);
  if (!known) {
    const names = [...PACKAGES.keys()].join(', ');
    throw new Error(`${image} must name one of ${names}, with its version as the tag.`);
  }
  // PostgreSQL runs as another user than root, and that user cannot enter root's home.
  const isRoot = process.getuid?.() === 0 && !process.env.STAYPUT_CACHE;
  const cache = cacheOf({ cache: isRoot ? '/var/cache/stayput' : undefined, ...options });
  const entry = join(cache, `conda-${known}-${version}`);
  if (existsSync(entry)) return entry;
  const installer = installerOf(options, ['micromamba']);
  if (!installer) throw new Error(`${name} comes from conda-forge, so put micromamba on PATH.`);
  // OpenSearch 2 does not start on a later Java.
  const spec = `${known}=${version}${name === 'opensearch' ? ' openjdk=21' : ''}`;
  options.onProgress?.(`Fetching ${spec} from conda-forge, once`);
  await fillEntry(entry, (target, scratch) =>
    install(installer, spec, target, scratch, { ...options, movedTo: entry }),
  );
  return entry;
}
