// The other long workflows.
import { expect } from 'vitest';
import { scale } from '../../sandbox/data/changes.js';
import { statefulSet } from '../../harness/index.js';
import { failNewStatefulSets } from './failing-webhook.js';
import { small } from './rollouts.js';
import type { Story } from './stage.js';

export const OPERATIONS: Record<string, Story> = {
  async 'a replace with fresh volumes, between its two pods'({ cluster, worker, upgrade }) {
    await cluster.grant('deleteClaims');
    const app = await cluster.deploy(statefulSet({ ...small, claims: ['data'] }));
    const before = await app.claims();
    const deleteClaims = before.map(({ name }) => name);
    const ready = await cluster.nodes.hold('ready', 'app:1');
    const request = { pods: ['app-0', 'app-1'], volumes: 'fresh', deleteClaims };
    const run = await app.start('replace', request, { worker });
    const [first] = await ready.reached();
    const isFirst = ({ name }: { name: string }) => name === `data-${first}`;
    const made = (await app.claims()).find(isFirst);
    await upgrade();
    await ready.release();
    await run.reaches('Succeeded');
    await app.keptPromises({ deletedClaims: deleteClaims });
    expect(app.disruptions()).toEqual({ 'app-0': 1, 'app-1': 1 });
    const after = await app.claims();
    expect(after.find(isFirst)?.uid).toBe(made?.uid);
    expect(after.map(({ uid }, index) => uid === before[index]?.uid)).toEqual([false, false]);
  },

  async 'a StatefulSet object that is deleted and not yet replaced'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(statefulSet({ ...small, claims: ['data'] }));
    const before = await Promise.all([app.identities(), app.claims()]);
    const webhook = await failNewStatefulSets(cluster);
    const patch = { spec: { podManagementPolicy: 'Parallel' } };
    const run = await app.rollout({ patch }, {}, { worker });
    await webhook.hasFailed();
    await upgrade();
    webhook.repair();
    await run.reaches('Succeeded');
    expect(await app.get()).toMatchObject(patch);
    expect(await Promise.all([app.identities(), app.claims()])).toEqual(before);
    await app.keptPromises({ disruptions: 0 });
  },

  async 'a scale that waits for its batch'({ cluster, worker, upgrade }) {
    const app = await cluster.deploy(statefulSet({ ...small, replicas: 1 }));
    const ready = await cluster.nodes.hold('ready', 'app:1');
    const run = await scale(cluster, app, { replicas: 3 }, { worker });
    await ready.reached();
    await upgrade();
    await ready.release();
    expect(await run.reaches('Succeeded')).toMatchObject({ total: 3, updated: 3 });
    expect(await app.pods()).toHaveLength(3);
    expect(app.restartedPods()).toEqual([]);
  },
};
