import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Status } from '../core/api/status.js';
import type { Target } from '../core/api/target.js';
import type { Pod } from '../core/objects/objects.js';
import { built } from '../local/processes/built.js';
import type { Child } from '../local/processes/child.js';
import { NodeControl } from '../sandbox/index.js';
import type { Scenario } from './comparisons.js';
import { inPlace } from './contenders.js';
import { median, medianAndRange, repeat, seconds } from './figures.js';
import { QUICK } from './rig.js';

export const crowd: Scenario = async function* (rig) {
  const targets = await Promise.all(Array.from({ length: 101 }, () => rig.deploy({ pods: 5 })));
  const [planned, ...rolled] = targets;
  let running = true;
  const times: number[] = [];
  const roll = async (target: Target): Promise<number> =>
    times.push(await seconds(() => inPlace(rig, target, 1)));
  const all = rig
    .profile('100 rollouts', () => Promise.all(rolled.map(roll)))
    .finally(() => (running = false));
  const plans: number[] = [];
  while (running && planned) {
    plans.push(await seconds(() => rig.plan(planned, { change: rig.newImage() })));
    await sleep(500);
  }
  await all;
  const work = '100 rollouts of 5 pods at once';
  const even = Math.max(...times) <= 2 * median(times);
  yield {
    work: `${work}: each`,
    measured: medianAndRange(times),
    target: 'all finish, none starves',
    met: even,
  };
  yield {
    work: `${work}: a plan meanwhile`,
    measured: `${medianAndRange(plans)}; ${plans.filter((each) => each > 2).length} of ${plans.length} took over 2 s`,
    target: '2 s',
    met: Math.max(...plans) <= 2,
  };
};

/** Starts its own workers: the one that has the rollout is killed, with another already running. */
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
    target: '5 s',
    met: Math.max(...gaps) <= 5,
  };
  yield {
    work: 'Worker start',
    measured: medianAndRange(starts),
    target: '2 s',
    met: median(starts) <= 2,
  };
};

export const command: Scenario = async function* (rig) {
  const target = await rig.deploy({ pods: 3, knobs: QUICK });
  const handle = await rig.rollout(target, { change: rig.newImage(), steps: [1, 'pause'] });
  while ((await handle.query<Status>('status')).phase !== 'Waiting') await sleep(100);
  const env = { ...process.env, ...rig.sandbox.env };
  for (const [args, most] of [
    [['--help'], 150],
    [['status', `sts/${target.name}`], 600],
  ] as const) {
    const run = (): Promise<unknown> =>
      promisify(execFile)(process.execPath, [built('cli/main.js'), ...args], { env });
    const times = await repeat(9, async () => (await seconds(run)) * 1000);
    yield {
      work: `\`stayput ${args[0]}\``,
      measured: medianAndRange(times, 'ms', 0),
      target: `${most} ms`,
      met: median(times) <= most,
    };
  }
  await handle.terminate();
};
