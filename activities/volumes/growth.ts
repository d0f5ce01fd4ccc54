import { sleep } from '@temporalio/activity';
import type { Target } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import type { Claim, StatefulSet } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import {
  type Growth,
  type SmallClaim,
  growthOf,
  needsRequest,
  smallClaimsOf,
} from '../../core/volumes/growth.js';
import type { Kube } from '../../kube/client.js';
import { withoutObjectName } from '../../kube/error-message.js';
import { hasCode, isRejection } from '../../kube/errors.js';
import { readWorkload } from '../../kube/workloads.js';
import type { Runtime } from '../runtime.js';

type Sizes = Record<string, string>;

/** The worker has no right to watch claims. */
const POLL_MS = { first: 200, slowest: 10_000 };

/** Requests the size on every claim, also on those left by a scale-in. Says which were refused. */
export async function growClaims(
  kube: Kube,
  workload: StatefulSet,
  sizes: Sizes,
  dryRun = false,
): Promise<string | undefined> {
  if (Object.keys(sizes).length === 0) return undefined;
  return request(kube, await readSmallClaims(kube, workload, sizes), dryRun);
}

/**
 * Returns undefined once the volumes have grown. Before `until` it also returns when there is
 * something else to say than `known`, and at that time with whatever there is.
 */
export async function awaitGrowth(
  { kube }: Runtime,
  target: Target,
  sizes: Sizes,
  { known, until }: { known?: string; until?: number },
): Promise<Growth | undefined> {
  for (let ms = POLL_MS.first; ; ms = Math.min(ms * 1.25, POLL_MS.slowest)) {
    const workload = await readWorkload<StatefulSet>(kube, target);
    const small = await readSmallClaims(kube, workload, sizes);
    // A claim that was new at the replacement can grow only now that it is bound.
    const growth = growthOf(small, await request(kube, small, false));
    if (!growth) return undefined;
    if (until !== undefined && (growth.why !== known || Date.now() >= until)) return growth;
    await sleep(ms);
  }
}

async function readSmallClaims(
  kube: Kube,
  workload: StatefulSet,
  sizes: Sizes,
): Promise<SmallClaim[]> {
  const at = path('persistentvolumeclaims', workload.metadata.namespace);
  return smallClaimsOf(workload, sizes, await kube.listShared<Claim>(at));
}

async function request(
  kube: Kube,
  small: SmallClaim[],
  dryRun: boolean,
): Promise<string | undefined> {
  const refused = new Map<string, string[]>();
  const answers = new Map<string, string | undefined>();
  for (const { claim, size } of small.filter(needsRequest)) {
    // One dry run speaks for all claims of a class, which keeps the webhook within its time.
    const key = dryRun ? `${claim.spec.storageClassName} ${size}` : claim.metadata.name;
    if (!answers.has(key)) answers.set(key, await grow(kube, claim, size, dryRun));
    const why = answers.get(key);
    if (why) refused.set(why, [...(refused.get(why) ?? []), claim.metadata.name]);
  }
  const sentences = [...refused].map(([why, names]) => `${listOf(names)} will not grow (${why}).`);
  return sentences.join(' ') || undefined;
}

async function grow(
  kube: Kube,
  { metadata: { namespace, name, uid } }: Claim,
  storage: string,
  dryRun: boolean,
): Promise<string | undefined> {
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
