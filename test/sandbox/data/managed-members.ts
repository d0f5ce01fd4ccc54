import { join } from 'node:path';
import { vi } from 'vitest';
import { WEBHOOK_CONFIGURATION } from '../../../admission/webhook-configuration.js';
import { disruptionId } from '../../../core/api/subject.js';
import type { Pod } from '../../../core/objects/objects.js';
import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { freeAddresses } from '../../../sandbox/databases/site.js';
import { freePort } from '../../../sandbox/index.js';
import { FIRST_ADDRESS } from '../../../sandbox/nodes/programs/host.js';
import type { WorkloadOptions } from '../../harness/builders.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, path, statefulSet } from '../../harness/index.js';
import { annotated, guardedAs } from '../managed/managing.js';
import { membersOf } from './members.js';

export const PATIENTLY = { timeout: PATIENCE_MS, interval: 250 };

interface Setup {
  leader?: string;
  options?: object;
  beforeScaleIn?: string[];
  workload?: WorkloadOptions;
  workerEnv?: Record<string, string>;
}

/** The managed StatefulSet `cache`, whose leader hands over by `/lead` on its successor. */
export async function managedMembers(cluster: Cluster, setup: Setup = {}) {
  const { leader = 'cache-0', options, beforeScaleIn = [], workload } = setup;
  const annotations = { [FIRST_ADDRESS]: await freeAddresses() };
  const spec = { updateStrategy: { type: 'RollingUpdate' }, ...workload?.spec };
  const [worker, cache] = await Promise.all([
    ownWebhook(cluster).then((args) => cluster.startWorker(args, setup.workerEnv)),
    cluster.deploy(statefulSet({ ...workload, annotations, spec })),
  ]);
  const system = await membersOf(cluster, cache, leader);
  await cache.patch(
    annotated({
      leader: { ...system.options, handOver: [system.hook('/lead', { runOn: 'Successor' })] },
      hooks: {
        precondition: [system.hook('/quorum')],
        beforeScaleIn: beforeScaleIn.map((each) => system.hook(each)),
      },
      ...options,
    }),
  );
  await guardedAs(cluster, cache, spec.updateStrategy.type === 'OnDelete' ? 'OnDelete' : 'InForce');
  const [pods, objects] = await Promise.all([
    cluster.watch<Pod>('pods'),
    cluster.watch<RolloutObject>('rollouts'),
  ]);
  const dryRun = (pod: string) =>
    cluster.run('kubectl', ['create', '--raw', evictionPath(cluster, pod), '-f', '-'], {
      stdin: JSON.stringify({ ...evictionOf(pod), deleteOptions: { dryRun: ['All'] } }),
    });
  // The API server's authorizer learns of the Role a moment after it has been stored.
  await vi.waitUntil(async () => (await dryRun(leader)).stderr.includes('would wait'), PATIENTLY);

  const blocked = () =>
    objects.values()[0]?.status?.conditions?.find(({ type }) => type === 'DisruptionBlocked');
  const workflow = () =>
    cluster.temporal.workflow.getHandle(disruptionId(worker.taskQueue, cache.target));
  return {
    worker,
    cache,
    system,
    pods,
    dryRun,
    workflow,
    /** The names of the pods that are not terminating. */
    names: () =>
      pods
        .values()
        .flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name))
        .sort(),
    /** Waits until the Rollout object says so. */
    shows: (text: string) => cluster.until(() => blocked()?.message.includes(text) && blocked()),
    showsNothing: () => cluster.until(() => !blocked()),
    /** `evicted`, or the code and the message of the refusal. */
    evict: (pod: string) =>
      cache.evictPod(pod).then(
        () => 'evicted',
        ({ code, message }) => `${code} ${message}`,
      ),
  };
}

export const evictionPath = ({ namespace }: Cluster, pod: string) =>
  path('pods', namespace, pod, 'eviction');
export const evictionOf = (name: string) => ({
  apiVersion: 'policy/v1',
  kind: 'Eviction',
  metadata: { name },
});

/** Sends the namespace's reviews to a port of the test's own. Returns the arguments that serve it. */
export async function ownWebhook(cluster: Cluster): Promise<string[]> {
  const { kube, namespace: name, sandbox } = cluster;
  const at = (each?: string) => path('mutatingwebhookconfigurations', undefined, each);
  const [port, shared] = await Promise.all([freePort(), kube.get(at(WEBHOOK_CONFIGURATION))]);
  const webhooks = shared.webhooks.map((each) => ({
    ...each,
    clientConfig: { ...each.clientConfig, url: each.clientConfig.url.replace(/:\d+/, `:${port}`) },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
  }));
  await kube.create(at(), { metadata: { name }, webhooks });
  cluster.afterwards(() => kube.delete(at(name)));
  await cluster.without('webhook');
  return ['--webhook-port', `${port}`, '--webhook-cert-dir', join(sandbox.dir, 'webhook')];
}
