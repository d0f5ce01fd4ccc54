import type { Target } from '../core/api/target.js';
import { type Contender, bareLoop, inPlace, native, recreating } from './contenders.js';
import { type Figure, median, medianAndRange, ratio, repeat, seconds } from './figures.js';
import { type Rig, SPREAD } from './rig.js';

export type Scenario = (rig: Rig, runs: number) => AsyncGenerator<Figure>;

/** Alternates between the contenders, so that a machine that slows down affects them all. */
async function compare(
  rig: Rig,
  runs: number,
  target: Target,
  contenders: Record<string, Contender>,
): Promise<number[][]> {
  const entries = Object.entries(contenders).map(([name, run]) => ({
    name,
    run,
    times: Array<number>(runs),
  }));
  for (let round = 0; round < runs; round++) {
    for (const { name, run, times } of entries) {
      times[round] = await rig.profile(name, () => run(rig, target, 100));
    }
  }
  return entries.map(({ times }) => times);
}

/** These four contenders leave the machine almost idle, so they run at once. */
export const serial: Scenario = async function* (rig, runs) {
  const [bare = [], builtIn = [], patched = [], recreated = []] = await Promise.all(
    [bareLoop, native, inPlace, recreating].map(async (contender) => {
      const target = await rig.deploy({ pods: 20 });
      return repeat(runs, () => seconds(() => contender(rig, target, 1)));
    }),
  );
  const work = '20 pods of 2 s, one at a time';
  yield {
    work: `${work}: ideal; bare loop; Kubernetes' own`,
    measured: `40 s; ${medianAndRange(bare)}; ${medianAndRange(builtIn)}`,
  };
  yield ratio(`${work}: in place`, patched, 40, 'ideal', 1.1);
  yield ratio(`${work}: recreating`, recreated, median(builtIn), "Kubernetes' own", 1.1);
};

export const wide: Scenario = async function* (rig, runs) {
  const target = await rig.deploy({ pods: 1000 });
  const work = '1,000 pods of 2 s, 100 at a time';
  const requests: number[] = [];
  const counted: Contender = async (...args) =>
    void requests.push(await rig.requestsDuring(() => inPlace(...args)));
  const [bare = [], patched = []] = await compare(rig, runs, target, {
    '1,000 pods, bare loop': bareLoop,
    '1,000 pods, in place': counted,
  });
  yield { work: `${work}: ideal; bare loop`, measured: `20 s; ${medianAndRange(bare)}` };
  yield ratio(`${work}: in place`, patched, median(bare), 'bare loop', 1.15);
  const each = requests.map((count) => count / 1000);
  yield {
    work: 'API requests for each of those pods, all included',
    measured: medianAndRange(each, '', 2),
    target: '2',
    met: median(each) <= 2,
  };
  const [builtIn = [], recreated = []] = await compare(rig, runs, target, {
    "1,000 pods, Kubernetes' own": native,
    '1,000 pods, recreating': recreating,
  });
  yield {
    work: `${work}: Kubernetes' own, with its feature gate`,
    measured: medianAndRange(builtIn),
  };
  yield ratio(`${work}: recreating`, recreated, median(builtIn), "Kubernetes' own", 1.1);
};

export const uneven: Scenario = async function* (rig, runs) {
  const target = await rig.deploy({ pods: 1000, knobs: SPREAD });
  const work = '1,000 pods of 1 to 10 s, 100 at a time';
  const [bare = [], patched = []] = await compare(rig, runs, target, {
    '1,000 uneven pods, bare loop': bareLoop,
    '1,000 uneven pods, in place': inPlace,
  });
  yield { work: `${work}: ideal; bare loop`, measured: `55 s; ${medianAndRange(bare)}` };
  yield ratio(`${work}: in place`, patched, median(bare), 'bare loop', 1.15);
};
