import type { Target } from '../core/api/target.js';
import { path } from '../core/objects/paths.js';
import { drainInTurn, patchInTurn } from './bare-loop.js';
import { AS_USER, type Options, type Rig } from './rig.js';

/** A way to give every pod of a StatefulSet a new image. */
export interface Contender {
  name: string;
  keepsPods: boolean;
  /** For a managed workload. */
  options?: Options;
  gate?: boolean;
  upgrade(rig: Rig, target: Target, image: string, window: number): Promise<void>;
}

/** As Helm or kubectl would: a write to the template, and a wait for the workload's status. */
async function writeTemplate(
  rig: Rig,
  target: Target,
  image: string,
  maxUnavailable: number,
): Promise<void> {
  const spec = {
    updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable } },
    template: { spec: { containers: [{ name: 'app', image }] } },
  };
  await rig.kube.patch(path('statefulsets', target.namespace, target.name), { spec }, AS_USER);
  await rig.converged(target);
}

export const bareLoop: Contender = {
  name: 'bare loop',
  keepsPods: true,
  upgrade: ({ kube }, ...rest) => patchInTurn(kube, ...rest),
};
export const drainingLoop: Contender = {
  name: 'bare loop that drains',
  keepsPods: true,
  upgrade: ({ kube }, ...rest) => drainInTurn(kube, ...rest),
};
export const native: Contender = {
  name: "Kubernetes' own",
  keepsPods: false,
  upgrade: writeTemplate,
};
export const inPlace: Contender = {
  name: 'in place',
  keepsPods: true,
  options: { drain: '0s' },
  upgrade: writeTemplate,
};
export const gated: Contender = { ...inPlace, name: 'with the gate', gate: true };
export const recreating: Contender = {
  ...native,
  name: 'recreating',
  options: { strategy: 'Recreate', drain: '0s' },
};
