import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '../core/api/target.js';
import { type Contender, bareLoop, inPlace, managed, native, recreating } from './contenders.js';
import { median, medianAndRange, ratio, repeat, seconds, tally } from './figures.js';
import { type Rig, peakMemory, type Scenario } from './rig.js';

/** Alternates between the contenders, so that a machine that slows down affects them all. */
async function compare(
  rig: Rig,
  runs: number,
  target: Target,
  window: number,
  contenders: Record<string, Contender>,
): Promise<number[][]> {
  const entries = Object.entries(contenders).map(([name, run]) => ({
    name,
    run,
    times: Array<number>(runs),
  }));
  for (let round = 0; round < runs; round++) {
    for (const { name, run, times } of entries) {
      times[round] = await rig.profile(name, () => run(rig, target, window));
    }
  }
  return entries.map(({ times }) => times);
}

/** Every contender leaves the machine almost idle, so they run at once, a little apart. */
function together(rig: Rig, runs: number, contenders: [Contender, Target][]): Promise<number[][]> {
  return Promise.all(
    contenders.map(async ([contender, target], index) => {
      await sleep((2000 * index) / contenders.length);
      return repeat(runs, () => seconds(() => contender(rig, target, 1)));
    }),
  );
}

export const serial: Scenario = async function* (rig, runs) {
  await rig.startWorker();
  const deploy = (gate?: true): Promise<Target> => rig.deploy({ pods: 20, gate });
  const work = '20 pods of 2 s, one at a time';
  const target = await deploy();
  const requests = await rig.requestsDuring(() => inPlace(rig, target, 1));
  const [bare = [], builtIn = [], patched = [], gated = [], recreated = []] = await together(
    rig,
    runs,
    [
      [bareLoop, await deploy()],
      [native, await deploy()],
      [inPlace, target],
      [inPlace, await deploy(true)],
      [recreating, await deploy()],
    ],
  );
  yield {
    work: `${work}: ideal; bare loop; Kubernetes' own`,
    measured: `40 s; ${medianAndRange(bare)}; ${medianAndRange(builtIn)}`,
  };
  yield ratio(`${work}: in place`, patched, median(bare), 'bare loop');
  yield ratio(`${work}: with the gate`, gated, median(bare), 'bare loop');
  yield ratio(`${work}: recreating`, recreated, median(builtIn), "Kubernetes' own");
  yield {
    work: `${work}: API requests in place`,
    measured: `${requests.length}: ${tally(requests)}`,
  };
};

export const medium: Scenario = async function* (rig, runs) {
  const worker = await rig.startWorker();
  const [plain, withGate] = [
    await rig.deploy({ pods: 200 }),
    await rig.deploy({ pods: 200, gate: true }),
  ];
  const work = '200 pods of 2 s, 20 at a time';
  const [bare = [], patched = [], gated = []] = await compare(rig, runs, plain, 20, {
    '200 pods, bare loop': bareLoop,
    '200 pods, in place': inPlace,
    '200 pods, with the gate': (_rig, _target, window) => inPlace(rig, withGate, window),
  });
  const memory = peakMemory(worker);
  yield { work: `${work}: ideal; bare loop`, measured: `20 s; ${medianAndRange(bare)}` };
  yield ratio(`${work}: in place`, patched, median(bare), 'bare loop');
  yield ratio(`${work}: with the gate`, gated, median(bare), 'bare loop');
  yield { work: `${work}: worker's peak memory`, measured: `${memory.toFixed(0)} MB` };
};

export const guarded: Scenario = async function* (rig, runs) {
  await rig.install();
  await rig.startWorker();
  const plain = await rig.deploy({ pods: 200 });
  const target = await rig.deploy({ pods: 200, managed: { maxUnavailable: 20 } });
  const [bare = [], patched = []] = await compare(rig, runs, plain, 20, {
    '200 pods, bare loop beside a managed workload': bareLoop,
    '200 pods, managed': (_rig, _target, window) => managed(rig, target, window),
  });
  const work = '200 pods of 2 s, 20 at a time, managed: from the write to a finished status';
  yield ratio(work, patched, median(bare), 'bare loop');
};

export const wide: Scenario = async function* (rig, runs) {
  await rig.startWorker();
  const target = await rig.deploy({ pods: 1000 });
  const work = '1,000 pods of 2 s, 100 at a time';
  const requests: number[] = [];
  const counted: Contender = async (...args) =>
    void requests.push((await rig.requestsDuring(() => inPlace(...args))).length);
  const [bare = [], patched = []] = await compare(rig, runs, target, 100, {
    '1,000 pods, bare loop': bareLoop,
    '1,000 pods, in place': counted,
  });
  yield { work: `${work}: ideal; bare loop`, measured: `20 s; ${medianAndRange(bare)}` };
  yield ratio(`${work}: in place`, patched, median(bare), 'bare loop');
  const each = requests.map((count) => count / 1000);
  yield {
    work: 'API requests for each of those pods, all included',
    measured: medianAndRange(each, '', 2),
  };
  const [builtIn = [], recreated = []] = await compare(rig, runs, target, 100, {
    "1,000 pods, Kubernetes' own": native,
    '1,000 pods, recreating': recreating,
  });
  yield {
    work: `${work}: Kubernetes' own, with its feature gate`,
    measured: medianAndRange(builtIn),
  };
  yield ratio(`${work}: recreating`, recreated, median(builtIn), "Kubernetes' own");
};
