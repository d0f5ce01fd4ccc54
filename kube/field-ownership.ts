import { same } from '../core/api/fingerprint.js';
import { KEYS } from '../core/api/keys.js';
import type { Target } from '../core/api/target.js';
import { adapterFor, pathOf } from '../core/kinds/index.js';
import type { Workload } from '../core/objects/objects.js';
import { withoutStayput } from '../core/ownership/field-managers.js';
import type { Entry } from '../core/ownership/managed-fields.js';
import { strategyToHandBack } from '../core/stored/hold.js';
import { readHoldOn } from '../core/stored/read-hold.js';
import type { Kube } from './client.js';
import { hasCode, isRejection } from './errors.js';

/** The controller writes the workload's status meanwhile, and each such write causes a conflict. */
const TRIES = 20;

/** The workload before and after one write. */
export interface Written {
  before?: Workload;
  after?: Workload;
}

/**
 * Gives up the fields that Stayput's writes took from the workload's other managers. The API server
 * allows that only in a write of its own. It is safe to call at any time, and with no `before` it
 * makes up for a call that a crash prevented. Returns the workload as it last saw it.
 */
export async function disown(
  kube: Kube,
  target: Target,
  { before, after }: Written = {},
): Promise<Workload | undefined> {
  let workload = after ?? (await kube.find<Workload>(pathOf(target)));
  for (let tries = 0; workload && tries < TRIES; tries++) {
    const managedFields = managersAfter(target, workload, before);
    if (!managedFields) break;
    const { resourceVersion } = workload.metadata;
    try {
      return await kube.patch(pathOf(target), { metadata: { resourceVersion, managedFields } });
    } catch (error) {
      // The write before this one has succeeded, and must not be reported as refused.
      if (isRejection(error)) break;
      if (!hasCode(error, 404, 409)) throw error;
    }
    workload = await kube.find<Workload>(pathOf(target));
  }
  return workload;
}

/**
 * Makes a write to the workload and disowns it. Returns the newest version, if the write succeeded.
 */
export async function writeAndDisown(
  kube: Kube,
  target: Target,
  write: () => Promise<Workload | undefined>,
): Promise<Workload | undefined> {
  const before = await kube.find<Workload>(pathOf(target));
  const after = await write();
  // A write that was sent twice may have succeeded although its answer is a conflict.
  const latest = await disown(kube, target, { before, after });
  return after && (latest ?? after);
}

function managersAfter({ kind }: Target, now: Workload, before?: Workload): Entry[] | undefined {
  const { strategyField, immutable } = adapterFor(kind);
  const lifted = before && !readHoldOn(now).value ? readHoldOn(before).value : undefined;
  const isScalingIn = now.metadata.annotations?.[KEYS.retention] !== undefined;
  return withoutStayput({
    now: now.metadata.managedFields ?? [],
    before: before?.metadata.managedFields ?? [],
    strategyField,
    strategyIsNew: lifted !== undefined && !same(strategyToHandBack(lifted), lifted.strategy),
    lasting: ['replicas', 'paused', ...immutable],
    // An apply that put whenScaled: Delete back now would delete the claims that are to be kept.
    kept: isScalingIn ? ['persistentVolumeClaimRetentionPolicy'] : [],
  });
}
