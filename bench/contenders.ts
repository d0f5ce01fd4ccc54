import pLimit from 'p-limit';
import type { Status } from '../core/api/status.js';
import type { Target } from '../core/api/target.js';
import type { Pod } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { hasReadyCondition, statusOf } from '../core/objects/pod.js';
import { Watch } from '../kube/watch.js';
import { AS_USER, type Rig } from './rig.js';

/** Upgrades every pod of a StatefulSet, `window` at a time. */
export type Contender = (rig: Rig, target: Target, window: number) => Promise<void>;

/** The baseline: one patch per pod and one watch, with no hold, no records and no recovery. */
export const bareLoop: Contender = async (rig, { name, namespace }, window) => {
  const image = `cache:${rig.next()}`;
  const waiting = new Map<string, (pod: Pod) => void>();
  const watch = new Watch<Pod>(rig.kube, path('pods', namespace), {
    query: { labelSelector: `app=${name}` },
    onChange: (pod) => pod && waiting.get(pod.metadata.name)?.(pod),
  });
  await watch.ready;
  const update = async (before: Pod): Promise<void> => {
    const restarted = new Promise<void>((resolve) =>
      waiting.set(before.metadata.name, (pod) => {
        if (
          hasReadyCondition(pod) &&
          statusOf(pod, 'app')?.containerID !== statusOf(before, 'app')?.containerID
        ) {
          resolve();
        }
      }),
    );
    const patch = { spec: { containers: [{ name: 'app', image }] } };
    await rig.kube.patch(path('pods', namespace, before.metadata.name), patch, { as: 'strategic' });
    await restarted;
  };
  const ordinal = ({ metadata }: Pod): number => Number(metadata.name.split('-').at(-1));
  const pods = watch.values().sort((a, b) => ordinal(b) - ordinal(a));
  const limit = pLimit(window);
  await Promise.all(pods.map((pod) => limit(update, pod)));
  watch.stop();
};

export const native: Contender = async (rig, { name, namespace }, window) => {
  const spec = {
    updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: window } },
    template: { spec: { containers: [{ name: 'app', image: `cache:${rig.next()}` }] } },
  };
  await rig.kube.patch(path('statefulsets', namespace, name), { spec }, AS_USER);
  await rig.converged(name);
};

function stayput(strategy: 'InPlaceOnly' | 'Recreate'): Contender {
  return async (rig, target, maxUnavailable) => {
    const handle = await rig.rollout(target, {
      change: rig.newImage(),
      strategy,
      maxUnavailable,
      drain: '0s',
    });
    const { inPlace, recreated, total, message } = (await handle.result()) as Status;
    if ((strategy === 'Recreate' ? recreated : inPlace) !== total) {
      throw new Error(`Not every pod was updated: ${message}`);
    }
  };
}

export const inPlace = stayput('InPlaceOnly');
export const recreating = stayput('Recreate');

/** As Helm or kubectl would: a write to the template, and a wait for the workload's status. */
export const managed: Contender = async (rig, { name, namespace }) => {
  const template = { spec: { containers: [{ name: 'app', image: `cache:${rig.next()}` }] } };
  await rig.kube.patch(path('statefulsets', namespace, name), { spec: { template } }, AS_USER);
  await rig.converged(name);
};
