import type { DisruptionBudget } from '../../../core/objects/objects.js';
import type { Entry } from '../../../sandbox/index.js';
import type { Cluster } from '../../harness/index.js';

/** Creates the PodDisruptionBudget `quorum`, and waits until its controller has counted. */
export async function protect(
  cluster: Cluster,
  limit: { minAvailable: number } | { maxUnavailable: number },
  allowed: number,
  matchLabels: Record<string, string> = { app: 'cache' },
): Promise<() => DisruptionBudget['status']> {
  const budgets = await cluster.watch<DisruptionBudget>('poddisruptionbudgets');
  const spec = { selector: { matchLabels }, ...limit };
  await cluster.create('poddisruptionbudgets', { metadata: { name: 'quorum' }, spec });
  const status = () => budgets.values()[0]?.status;
  await cluster.until(() => status()?.expectedPods && status()?.disruptionsAllowed === allowed);
  return status;
}

/** Each set of pods that were really out of service together, after that journal entry. */
function downTogether(entries: Entry[], since: number): string[][] {
  const down = new Set<string>();
  return entries
    .filter(({ sequence }) => sequence > since)
    .map(({ pod, ready, open, settled }) => {
      if (ready && open && settled) down.delete(pod);
      else down.add(pod);
      return [...down];
    });
}

export function mostDown(entries: Entry[], since: number): number {
  return Math.max(...downTogether(entries, since).map((pods) => pods.length));
}
