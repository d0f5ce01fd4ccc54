import { describe } from 'vitest';
import { deployment, expect, statefulSet, test } from '../../harness/index.js';
import { rolling } from '../kinds/changes.js';
import { json, text } from './stayput.js';

describe.concurrent('the command', () => {
  test("follows a fleet's automatic rollback to its end", async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const change = { images: { app: 'cache:2-crash' } };
    const spec = { target: cache.target, change };
    const waves = [{ members: [{ taskQueue: cluster.sandbox.taskQueue, spec }] }];
    const stdin = JSON.stringify({ name: cluster.namespace, onFailure: 'Rollback', waves });
    const report = await json(cluster, 'fleet -f -', 1, { stdin, namespace: false });
    expect(report.phase).toBe('RolledBack');
    expect(await cache.images()).toEqual(['cache:1']);
  });

  test('names the surge in a plan', async ({ cluster }) => {
    await cluster.deploy(deployment({ replicas: 2, spec: rolling(1, 0) }));
    expect(await text(cluster, 'plan deploy/web --image app=web:2')).toContain(
      'Budget: a surge of 1 extra pod at a time, with no pod unavailable.',
    );
  });
});
