import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { vi } from 'vitest';
import type { Kind } from '../../../core/api/target.js';
import { rolloutName } from '../../../core/guard/objects.js';
import { guardPath } from '../../../core/guard/role.js';
import type { KubeObject, Role } from '../../../core/objects/objects.js';
import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { findPrograms } from '../../../sandbox/index.js';
import type { WorkloadOptions } from '../../harness/builders.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import {
  type Cluster,
  type Workload,
  daemonSet,
  deployment,
  expect,
  statefulSet,
} from '../../harness/index.js';
import { isCurrentToFlux, isHealthyToArgo } from '../../harness/observer/health.js';

export { eventOf, startedFor } from '../kinds/watching.js';
export { addPolicy } from './policy.js';

export const KINDS = ['StatefulSet', 'DaemonSet', 'Deployment'] as const;

/** Three pods of `app:1`, whatever the kind. */
export function manifestOf(kind: Kind, options: WorkloadOptions = {}) {
  const build = { StatefulSet: statefulSet, DaemonSet: daemonSet, Deployment: deployment }[kind];
  return build({ image: 'app:1', ...options });
}

export const annotated = (options: object = {}) => ({
  metadata: { annotations: { 'stayput.dev/rollout': JSON.stringify(options) } },
});

/** Waits until the workload's Rollout object gives that reason, and returns the condition. */
export async function guardedAs(
  cluster: Cluster,
  { target }: Workload,
  reason = 'InForce',
  saying = '',
) {
  const objects = await cluster.watch<RolloutObject>('rollouts');
  const condition = await cluster.until(() =>
    objects
      .values()
      .find(({ metadata }) => metadata.name === rolloutName(target))
      ?.status?.conditions?.find(
        (each) =>
          each.type === 'Guarded' && each.reason === reason && each.message.includes(saying),
      ),
  );
  objects.stop();
  return condition;
}

/** Deploys a workload with the annotation, and waits until it is guarded. */
export async function deployManaged(
  cluster: Cluster,
  kind: Kind,
  rollout: object = {},
  options: WorkloadOptions = {},
) {
  const workload = await cluster.deploy(manifestOf(kind, { ...annotated(rollout), ...options }));
  await guardedAs(cluster, workload);
  return workload;
}

export function setImage(cluster: Cluster, workload: Workload, image: string) {
  return cluster.kubectl('set', 'image', workload.ref, `app=${image}`);
}

/** Whether Argo CD and Flux would call it rolled out. */
export async function verdictsOn(workload: Workload) {
  const now = await workload.get();
  return [isHealthyToArgo, isCurrentToFlux].map((is) => is(workload.target.kind, now));
}

export async function isHeld(cluster: Cluster, { target }: Workload) {
  const role = await cluster.kube.find<Role>(guardPath(target));
  return role?.metadata.annotations?.['stayput.dev/hold'] !== undefined;
}

export async function sortedImages(workload: Workload) {
  const pods = (await workload.pods()).filter(({ metadata }) => !metadata.deletionTimestamp);
  return pods.map(({ spec }) => spec.containers[0]?.image).sort();
}

/** Argo CD and Flux see drift in what a manifest sets, so no write to the workload means none. */
export function expectNoWriteTo(cluster: Cluster, { target }: Workload) {
  const requests = cluster.workerRequests().filter(({ dryRun }) => !dryRun);
  const writes = requests.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));
  expect(writes.some(({ resource }) => resource === 'roles')).toBe(true);
  const resource = `${target.kind.toLowerCase()}s`;
  expect(
    writes.filter(
      (each) =>
        each.resource.startsWith(resource) &&
        each.resource !== 'deployments/status' &&
        each.name === target.name,
    ),
  ).toEqual([]);
}

/** A chart that knows nothing of Stayput: the manifests, with the image as its one value. */
export async function chartOf(
  cluster: Cluster,
  program: 'helm' | 'helm3',
  name: string,
  manifests: object[],
) {
  const helm = (await findPrograms([program]))[program];
  const chart = await mkdtemp(join(cluster.sandbox.dir, 'chart-'));
  await mkdir(join(chart, 'templates'));
  await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
  for (const [index, manifest] of manifests.entries()) {
    const text = JSON.stringify(manifest).replace('"app:1"', '"{{ .Values.image }}"');
    await writeFile(join(chart, 'templates', `${index}.yaml`), text);
  }
  return {
    upgrade(image: string, ...flags: string[]) {
      const args = ['upgrade', '--install', name, chart, '--set', `image=${image}`, ...flags];
      const running = cluster.run(helm, [
        ...args,
        '--disable-openapi-validation',
        '-n',
        cluster.namespace,
      ]);
      const state = { ended: false };
      void running.then(() => (state.ended = true));
      return { outcome: running, state };
    },
  };
}

/** The objects of the namespace that name Stayput anywhere. */
async function marksIn(cluster: Cluster): Promise<string[]> {
  const kinds = 'sts,ds,deploy,rs,controllerrevisions,pods,roles,rolebindings,stay,pins';
  const { items } = JSON.parse(await cluster.kubectl('get', kinds, '-o', 'json'));
  return (items as KubeObject[])
    .filter((item) => /(?<!sandbox\.)stayput/.test(JSON.stringify(item)))
    .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
}

export async function expectNoMarksIn(cluster: Cluster): Promise<void> {
  const patience = { timeout: PATIENCE_MS, interval: 1000 };
  await vi.waitFor(async () => expect(await marksIn(cluster)).toEqual([]), patience);
}
