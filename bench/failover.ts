import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from '../core/objects/objects.js';
import type { Child } from '../local/processes/child.js';
import { NodeControl } from '../sandbox/index.js';
import { medianAndRange, repeat, seconds } from './figures.js';
import { QUICK, type Scenario } from './rig.js';

/** The worker that has the rollout is killed, with another already running. */
export const failover: Scenario = async function* (rig, runs) {
  const starts: number[] = [];
  const start = async (): Promise<Child> => {
    const began = performance.now();
    return rig.startWorker().finally(() => starts.push((performance.now() - began) / 1000));
  };
  const target = await rig.deploy({ pods: 2, knobs: QUICK });
  const nodes = new NodeControl(rig.sandbox.nodesUrl, target.namespace);
  let worker = await start();
  const gaps = await repeat(3 * runs, async () => {
    const change = rig.newImage();
    const patched = (count: number): Promise<void> =>
      rig.until<Pod>(
        'pods',
        { labelSelector: `app=${target.name}` },
        (pods) =>
          pods.filter(({ spec }) => spec.containers[0]?.image === change?.images?.app).length >=
          count,
      );
    // The first worker is waiting for this pod before there is a second.
    const pod = await nodes.hold('ready', change?.images?.app ?? '');
    const handle = await rig.rollout(target, { change });
    await pod.reached();
    const other = await start();
    // Anywhere between two heartbeats.
    await sleep(1000 + Math.random() * 1500);
    await worker.kill();
    const gap = await seconds(() => Promise.all([pod.release(), patched(2)]));
    await handle.result();
    worker = other;
    return gap;
  });
  await worker.kill();
  yield {
    work: 'Worker killed, another running: until the next patch',
    measured: medianAndRange(gaps),
  };
  yield {
    work: 'Worker start',
    measured: medianAndRange(starts),
  };
};
