import type { Target } from '../core/api/target.js';
import { type Contender, bareLoop, inPlace, native, recreating } from './contenders.js';
import { type Figure, median, ratio, repeat, seconds, spread } from './figures.js';
import { type Rig, SPREAD } from './rig.js';

export type Scenario = (rig: Rig, runs: number) => AsyncGenerator<Figure>;

/** Takes turns, so that a machine that slows down does so for both. */
async function race(
  rig: Rig,
  runs: number,
  target: Target,
  contenders: Record<string, Contender>,
): Promise<number[][]> {
  const racing = Object.entries(contenders).map(([name, run]) => ({
    name,
    run,
    times: Array<number>(runs),
  }));
  for (let round = 0; round < runs; round++) {
    for (const { name, run, times } of racing)
      times[round] = await rig.profile(name, () => run(rig, target, 100));
  }
  return racing.map(({ times }) => times);
}

/** The four leave the machine almost idle, so they run at once. */
export const serial: Scenario = async function* (rig, runs) {
  const [bare = [], own = [], patched = [], recreated = []] = await Promise.all(
    [bareLoop, native, inPlace, recreating].map(async (contender) => {
      const target = await rig.deploy({ pods: 20 });
      return repeat(runs, () => seconds(() => contender(rig, target, 1)));
    }),
  );
  const work = '20 pods of 2 s, one at a time';
  yield {
    work: `${work}: ideal; bare loop; Kubernetes' own`,
    measured: `40 s; ${spread(bare)}; ${spread(own)}`,
  };
  yield ratio(`${work}: in place`, patched, 40, 'ideal', 1.1);
  yield ratio(`${work}: recreating`, recreated, median(own), "Kubernetes' own", 1.1);
};

export const wide: Scenario = async function* (rig, runs) {
  const target = await rig.deploy({ pods: 1000 });
  const work = '1,000 pods of 2 s, 100 at a time';
  const requests: number[] = [];
  const counted: Contender = async (...args) =>
    void requests.push(await rig.requestsDuring(() => inPlace(...args)));
  const [bare = [], patched = []] = await race(rig, runs, target, {
    '1,000 pods, bare loop': bareLoop,
    '1,000 pods, in place': counted,
  });
  yield { work: `${work}: ideal; bare loop`, measured: `20 s; ${spread(bare)}` };
  yield ratio(`${work}: in place`, patched, median(bare), 'bare loop', 1.15);
  const each = requests.map((count) => count / 1000);
  yield {
    work: 'API requests for each of those pods, all included',
    measured: spread(each, '', 2),
    target: '2',
    met: median(each) <= 2,
  };
  const [own = [], recreated = []] = await race(rig, runs, target, {
    "1,000 pods, Kubernetes' own": native,
    '1,000 pods, recreating': recreating,
  });
  yield { work: `${work}: Kubernetes' own, with its feature gate`, measured: spread(own) };
  yield ratio(`${work}: recreating`, recreated, median(own), "Kubernetes' own", 1.1);
};

export const uneven: Scenario = async function* (rig, runs) {
  const target = await rig.deploy({ pods: 1000, knobs: SPREAD });
  const work = '1,000 pods of 1 to 10 s, 100 at a time';
  const [bare = [], patched = []] = await race(rig, runs, target, {
    '1,000 uneven pods, bare loop': bareLoop,
    '1,000 uneven pods, in place': inPlace,
  });
  yield { work: `${work}: ideal; bare loop`, measured: `55 s; ${spread(bare)}` };
  yield ratio(`${work}: in place`, patched, median(bare), 'bare loop', 1.15);
};
