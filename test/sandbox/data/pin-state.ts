import type { PersistentPodState } from '../../../activities/pins/state.js';
import type { Pod } from '../../../core/objects/objects.js';
import type { Cluster, Workload } from '../../harness/index.js';

/** A live view of the namespace's one PersistentPodState. */
export async function watchPins(cluster: Cluster): Promise<() => PersistentPodState | undefined> {
  const states = await cluster.watch<PersistentPodState>('persistentpodstates');
  return () => states.values()[0];
}

export async function nodesOf(workload: Workload): Promise<Record<string, string | undefined>> {
  return Object.fromEntries((await workload.identities()).map(({ name, node }) => [name, node]));
}

export function pinOf({ metadata }: Pod): string | undefined {
  return metadata.annotations?.['stayput.dev/pinned-to'];
}

/** Deletes a pod by hand, and resolves with its successor as soon as there is one. */
export async function lose(workload: Workload, name: string): Promise<Pod> {
  const uid = await workload.excuse(name);
  await workload.deletePod(name);
  return workload.until(({ pods }) =>
    pods.find(({ metadata }) => metadata.name === name && metadata.uid !== uid),
  );
}
