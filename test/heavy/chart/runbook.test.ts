import { readFile } from 'node:fs/promises';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';

async function heldWorkloads(cluster: Cluster): Promise<string[]> {
  const runbook = await readFile(new URL('../../../docs/runbook.md', import.meta.url), 'utf8');
  const commands = runbook.match(/^kubectl get .*stayput\\\.dev\/hold.*/gm)!;
  const { stdout } = await cluster.run('sh', ['-c', commands.join(' && ')]);
  const lines = stdout.split('\n').map((line) => line.split(' '));
  return lines.flatMap(([namespace, name]) => (namespace === cluster.namespace ? [name!] : []));
}

test.concurrent.for([
  { holder: 'the guard', flags: [], prefix: 'stayput-guard-statefulset-' },
  { holder: 'its spec', flags: ['--no-watch'], prefix: 'StatefulSet/' },
])(
  'with its history lost, a workload that $holder holds is found, then finished, undone or released',
  async ({ flags, prefix }, { cluster }) => {
    const deploy = (name: string) =>
      cluster.deploy(statefulSet({ name, replicas: 2, image: 'app:1' }));
    const [worker, ...sets] = await Promise.all([
      cluster.startWorker(flags),
      deploy('a'),
      deploy('b'),
      deploy('c'),
    ]);
    await Promise.all(
      sets.map(async (set) => {
        const run = await set.rollout(
          { images: { app: 'app:2' } },
          { steps: [1, 'pause'] },
          { worker },
        );
        await run.reaches('Waiting');
      }),
    );
    await worker.kill();
    expect(await heldWorkloads(cluster)).toEqual(['a', 'b', 'c'].map((name) => `${prefix}${name}`));

    // The shared worker has another task queue, where nothing is known of those runs.
    const [a, b, c] = sets;
    const runs = await Promise.all([
      a.rollout(),
      b.rollout({ revision: 'previous' }),
      c.start('release', { force: true }),
    ]);
    await Promise.all(runs.map((run) => run.reaches('Succeeded')));
    await c.ready();
    expect(await Promise.all(sets.map((set) => set.images()))).toEqual([
      ['app:2', 'app:2'],
      ['app:1', 'app:1'],
      ['app:2', 'app:2'],
    ]);
    expect(a.disruptions()).toEqual({ 'a-0': 1, 'a-1': 1 });
    expect(b.restartedPods()).not.toContain('b-0');
    expect(await heldWorkloads(cluster)).toEqual([]);
  },
);
