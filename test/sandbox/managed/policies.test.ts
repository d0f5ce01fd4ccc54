import { describe, vi } from 'vitest';
import { json } from '../cli/stayput.js';
import { expect, test } from '../../harness/index.js';
import {
  addPolicy,
  annotated,
  eventOf,
  guardedAs,
  manifestOf,
  setImage,
  sortedImages,
  startedFor,
} from './managing.js';

describe.concurrent('RolloutPolicy', () => {
  test('the annotation overrides a policy, and bad options make a change wait', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker(['--policy-queues', 'allowed']);
    await addPolicy(cluster, { steps: [1, 'pause'], reason: 'by policy' });
    const cache = await cluster.deploy(
      manifestOf('StatefulSet', annotated({ steps: [2, 'pause'] })),
    );
    const spec = { updateStrategy: { type: 'OnDelete' } };
    const queue = await cluster.deploy(
      manifestOf('StatefulSet', { name: 'queue', replicas: 2, spec }),
    );
    const metadata = { labels: { 'app.kubernetes.io/name': 'temporal' } };
    await cluster.deploy(manifestOf('Deployment', { name: 'temporal', replicas: 1, metadata }));
    await guardedAs(cluster, queue, 'OnDelete');
    await guardedAs(cluster, cache);
    const { workloads } = await json(cluster, 'survey');
    expect(workloads.map(({ target, source, guarded }) => [target.name, source, guarded])).toEqual([
      ['cache', 'annotation stayput.dev/rollout and RolloutPolicy all', true],
      ['queue', 'RolloutPolicy all', undefined],
      ['temporal', undefined, undefined],
    ]);
    await setImage(cluster, queue, 'app:2');
    expect(await (await startedFor(queue, worker)).reaches('Waiting')).toMatchObject({
      updated: 1,
    });

    await addPolicy(cluster, {}, {}, 'second');
    const { message } = await guardedAs(cluster, cache, 'InvalidOptions');
    expect(message).toContain('select it with the same priority');
    await setImage(cluster, cache, 'app:2');
    const hooks = { afterReady: [{ activity: { name: 'pay', taskQueue: 'billing' } }] };
    const patch = (value: object | null) =>
      cluster.kubectl(
        'patch',
        'rolloutpolicy',
        'all',
        '--type=merge',
        '-p',
        JSON.stringify({ spec: { rollout: { hooks: value } } }),
      );
    await patch(hooks);
    await cluster.kubectl('delete', 'rolloutpolicy', 'second');
    await eventOf(
      cluster,
      'InvalidAnnotation',
      "task queue billing, which the worker's --policy-queues does not list",
    );
    expect(cache.updatedPods()).toEqual([]);

    await patch(null);
    const run = await startedFor(cache, worker);
    await run.reaches('Waiting');
    expect((await run.memo()).reason).toBe('by policy');
    expect(await sortedImages(cache)).toEqual(['app:1', 'app:2', 'app:2']);
  });

  test('its author needs the rights that it would use', async ({ cluster }) => {
    const grant = async (name: string, verb: string, resource: string) => {
      await cluster.kubectl('create', 'role', name, `--verb=${verb}`, `--resource=${resource}`);
      await cluster.kubectl('create', 'rolebinding', name, `--role=${name}`, '--user=alice');
    };
    const write = async (spec: object, namespace = cluster.namespace, as = ['--as=alice']) => {
      const policy = {
        apiVersion: 'stayput.dev/v1alpha1',
        kind: 'RolloutPolicy',
        metadata: { name: 'mine' },
        spec,
      };
      const args = [
        'create',
        '--dry-run=server',
        '--validate=false',
        '-n',
        namespace,
        ...as,
        '-f',
        '-',
      ];
      const { stdout, stderr } = await cluster.run('kubectl', args, {
        stdin: JSON.stringify(policy),
      });
      return stdout + stderr;
    };
    // The API server takes a moment to learn of a new right.
    const comesTo = (spec: object, answer: string) =>
      vi.waitFor(async () => expect(await write(spec)).toContain(answer), 60_000);
    const exec = {
      selector: {},
      rollout: { hooks: { afterReady: [{ exec: { command: ['id'] } }] } },
    };
    await grant('policies', 'create', 'rolloutpolicies');
    await comesTo({ selector: {} }, 'the right to patch statefulsets');
    await grant('workloads', 'patch', 'statefulsets,daemonsets,deployments');
    await comesTo({ selector: {} }, 'created');
    expect(await write(exec)).toContain('the right to create pods/exec');
    const [command, request] = [{ exec: { command: ['id'] } }, { http: { port: 80 } }];
    for (const rollout of [
      { recipe: 'etcd' },
      { shell: { setup: 'id' } },
      { leader: { probe: command } },
      { leader: { shard: command } },
      { leader: { handOver: [request, command] } },
      { hooks: { precondition: [command] } },
    ]) {
      expect(await write({ selector: {}, rollout })).toContain('the right to create pods/exec');
    }
    const leader = { probe: request, handOver: [request] };
    expect(await write({ selector: {}, rollout: { leader } })).toContain('created');
    expect(await write({ selector: { app: 'cache' } })).toContain('Unknown key spec.selector.app');
    await grant('exec', 'create', 'pods/exec');
    await comesTo(exec, 'created');
    expect(await write({ selector: {} }, 'kube-system', [])).toContain(
      'No RolloutPolicy reaches into kube-system',
    );
  });
});
