import { type PersistentPodState, hasSameRecords, statePath } from '../activities/pins/state.js';
import { syncWebhookRole } from '../activities/pins/webhook-role.js';
import { same } from '../core/api/fingerprint.js';
import { type Target, nameOf } from '../core/api/target.js';
import { PINNED_KIND, adapterFor } from '../core/kinds/index.js';
import type { KubeObject, Pod, StatefulSet } from '../core/objects/objects.js';
import { withRecords } from '../core/pins.js';
import { unless } from '../kube/errors.js';
import type { Selection } from '../kube/informers/selection.js';
import { isMember } from '../kube/statefulset-pods.js';
import type { ClusterContext } from './context.js';
import { WorkQueue } from './work-queue.js';

/** Gathers a burst of changes into one write. */
const GATHER_MS = 50;
const CONCURRENT_RECORDS = 4;

interface Pinned {
  workloads: Selection<StatefulSet>;
  pods?: Selection<Pod>;
  hasWebhookRole?: boolean;
}

/**
 * Records the node of each pod, for every workload that `stayput pin` has pinned. Its writes are
 * conditional, so every worker can make them.
 */
export function recordPins({ runtime: { kube, informers }, log }: ClusterContext): {
  stop(): void;
} {
  const pinned = new Map<string, Pinned>();

  const follow = (target: Target): Pinned => {
    const { namespace, name } = target;
    const changed = (): void => queue.add(target, GATHER_MS);
    const { resource } = adapterFor(PINNED_KIND);
    const entry = pinned.get(nameOf(target)) ?? {
      workloads: informers.select<StatefulSet>(resource, namespace, { name }, changed),
    };
    pinned.set(nameOf(target), entry);
    const selector = entry.workloads.values()[0]?.spec.selector;
    if (selector && !same(selector, entry.pods?.filter.selector)) {
      entry.pods?.close();
      entry.pods = informers.select<Pod>('pods', namespace, { selector }, (pod, before) => {
        if (!pod || pod.spec.nodeName !== before?.spec.nodeName) changed();
      });
    }
    return entry;
  };

  const forget = (key: string): undefined => {
    pinned.get(key)?.workloads.close();
    pinned.get(key)?.pods?.close();
    pinned.delete(key);
  };

  const record = async (target: Target): Promise<undefined> => {
    const { namespace, name } = target;
    const states = informers.served<PersistentPodState>('persistentpodstates', namespace);
    const state = states.get(namespace, name);
    if (!state?.spec?.policy) return forget(nameOf(target));
    const entry = follow(target);
    const [workload] = entry.workloads.values();
    if (!workload || !entry.workloads.live || !entry.pods?.live) return;
    const members = entry.pods.values().filter((pod) => isMember(pod, workload));
    const next = withRecords(state, workload, members);
    if (!hasSameRecords(state, next)) {
      // After a conflict the informer delivers the newer state, which brings another try.
      await unless([404, 409], kube.replace(statePath(state.metadata), { ...state, ...next }));
    }
    // A state that was created with kubectl lacks the Role that sends its pods to the webhook.
    if (!entry.hasWebhookRole) await syncWebhookRole(kube, state.metadata, state);
    entry.hasWebhookRole = true;
  };

  const queue = new WorkQueue({
    keyOf: nameOf,
    reconcile: record,
    concurrency: CONCURRENT_RECORDS,
    log,
  });
  const unsubscribe = informers.subscribe<KubeObject>('persistentpodstates', {
    onChange(state, before) {
      const { name, namespace = '' } = ((state ?? before) as KubeObject).metadata;
      const target = { kind: PINNED_KIND, name, namespace };
      if (!state) forget(nameOf(target));
      queue.add(target, GATHER_MS);
    },
  });
  return {
    stop(): void {
      unsubscribe();
      queue.stop();
      for (const key of pinned.keys()) forget(key);
    },
  };
}
