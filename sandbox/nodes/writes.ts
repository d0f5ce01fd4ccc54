import { isDeepStrictEqual } from 'node:util';
import type { Pod } from '../../core/objects/objects.js';
import type { PodEvent } from './journal.js';
import { closedGates, isKeptUnready, longRunning, needsRestart } from './spec.js';

/** What somebody wrote to a pod, leaving out the statuses that the node writes itself. */
export function writesBetween(before: Pod, after: Pod): PodEvent[] {
  const writes: PodEvent[] = [];
  const written = ({ spec, metadata }: Pod): unknown => [
    spec,
    metadata.labels,
    metadata.annotations,
  ];
  if (!isDeepStrictEqual(written(before), written(after))) {
    const old = longRunning(before);
    const restarted = longRunning(after).filter((one, index) =>
      needsRestart(old[index] ?? one, one),
    );
    writes.push({ type: 'patched', restarts: restarted.map(({ name }) => name) });
  }
  if (closedGates(before).join() !== closedGates(after).join()) writes.push({ type: 'gate' });
  if (isKeptUnready(before) !== isKeptUnready(after)) writes.push({ type: 'drain' });
  if (after.metadata.deletionTimestamp && !before.metadata.deletionTimestamp) {
    const evicted = after.status?.conditions?.some(
      ({ reason }) => reason === 'EvictionByEvictionAPI',
    );
    writes.push({ type: 'deleting', evicted: evicted ?? false });
  }
  return writes;
}
