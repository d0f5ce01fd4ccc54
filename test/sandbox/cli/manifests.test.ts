import { describe } from 'vitest';
import type { Plan } from '../../../core/api/contract.js';
import { type Cluster, expect, test } from '../../harness/index.js';
import { Published, folder, rollOutEdits } from './published.js';
import { json } from './stayput.js';

/** Deploys a chart's earlier release, then plans and rolls out each workload of the later one. */
async function upgrade(cluster: Cluster, chart: string, flags = ''): Promise<Plan[]> {
  const stdin = new Published(`upgrades/${chart}.after.yaml`).text;
  const plans: Plan[] = [];
  for (const workload of await new Published(`upgrades/${chart}.before.yaml`).deploy(cluster)) {
    const run = (command: string) =>
      json(cluster, `${command} ${workload.ref} -f - ${flags}`.trim(), 0, { stdin });
    const plan: Plan = await run('plan');
    const { pods } = await run('rollout');
    expect(methodsOf({ pods })).toEqual(methodsOf(plan));
    await workload.keptPromises();
    plans.push(plan);
  }
  return plans;
}

const methodsOf = ({ pods }: Pick<Plan, 'pods'>) => [...new Set(pods.map(({ method }) => method))];

describe.skipIf(!folder).concurrent('published manifests', () => {
  for (const published of Published.all().filter(({ needsGpu }) => !needsGpu)) {
    test(`${published.name} rolls out in place and by recreation`, ({ cluster }) =>
      rollOutEdits(cluster, published));
  }

  test('a redis release changes labels and an image, in place', async ({ cluster }) => {
    expect((await upgrade(cluster, 'redis')).map(methodsOf)).toEqual([['InPlace'], ['InPlace']]);
  });

  test('a redis-sentinel release recreates, for a checksum', async ({ cluster }) => {
    const [plan] = await upgrade(cluster, 'redis-sentinel');
    expect(methodsOf(plan)).toEqual(['Recreate']);
    expect(plan.pods[0].why).toContain('checksum/scripts');
    expect(plan.hints.join()).toMatch(/restartAnnotations.*keepEmptyDirs: \[redis, sentinel\]/);
  });

  test('the same release goes in place with the options', async ({ cluster }) => {
    const flags =
      '--restart-annotation checksum/* --restart-in-place --keep-empty-dirs redis,sentinel';
    expect((await upgrade(cluster, 'redis-sentinel', flags)).map(methodsOf)).toEqual([['InPlace']]);
  });

  test('a valkey release recreates, and its respelled claim template is no change', async ({
    cluster,
  }) => {
    const [plan] = await upgrade(cluster, 'valkey');
    expect(methodsOf(plan)).toEqual(['Recreate']);
    for (const cause of [/probe/i, /init/i, /checksum/]) expect(plan.pods[0].why).toMatch(cause);
    expect(plan.diff.filter(({ path }) => path.includes('volumeClaimTemplates'))).toEqual([]);
  });
});
