import { listOf } from '../../core/api/text.js';
import type { Claim, StatefulSet } from '../../core/objects/objects.js';
import { ordinalIn } from '../../core/objects/ordinals.js';
import { path } from '../../core/objects/paths.js';
import { quantity } from '../../core/objects/resources.js';
import type { ImmutableFields } from '../../core/volumes/immutable-fields.js';
import type { Kube } from '../../kube/client.js';
import { withoutObjectName } from '../../kube/error-message.js';
import { hasCode, isRejection } from '../../kube/errors.js';
import { listClaims } from './claims.js';

/**
 * Expands every claim, including those left by a scale-in. Returns a warning for those that cannot
 * grow.
 */
export async function growClaims(
  kube: Kube,
  workload: StatefulSet,
  { sizes }: ImmutableFields,
  dryRun = false,
): Promise<string[]> {
  if (Object.keys(sizes).length === 0) return [];
  const { namespace, name } = workload.metadata;
  const claims = [...(await listClaims(kube, namespace)).values()];
  const refused = new Map<string, string[]>();
  for (const [template, storage] of Object.entries(sizes)) {
    const isSmall = ({ metadata, spec }: Claim): boolean =>
      ordinalIn(metadata.name, `${template}-${name}`) !== undefined &&
      quantity(spec.resources?.requests?.storage) < quantity(storage);
    for (const claim of claims.filter(isSmall)) {
      const why = await grow(kube, claim, storage, dryRun);
      if (why) refused.set(why, [...(refused.get(why) ?? []), claim.metadata.name]);
    }
  }
  return [...refused].map(
    ([why, names]) => `${listOf(names)} will not grow (${why}). New claims get the new size.`,
  );
}

async function grow(
  kube: Kube,
  { metadata: { namespace, name, uid }, status }: Claim,
  storage: string,
  dryRun: boolean,
): Promise<string | undefined> {
  if (status?.phase !== 'Bound') return 'not bound to a volume yet';
  const patch = { metadata: { uid }, spec: { resources: { requests: { storage } } } };
  const query = { dryRun: dryRun ? 'All' : undefined };
  try {
    await kube.patch(path('persistentvolumeclaims', namespace, name), patch, { query });
  } catch (error) {
    if (isRejection(error)) return withoutObjectName(error.message);
    if (!hasCode(error, 404, 409)) throw error;
  }
  return undefined;
}
