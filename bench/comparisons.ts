import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '../core/api/target.js';
import type { Pod } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { hasReadyCondition, statusOf } from '../core/objects/pod.js';
import {
  type Contender,
  bareLoop,
  drainingLoop,
  gated,
  inPlace,
  native,
  recreating,
} from './contenders.js';
import { type Figure, median, ratio, tally } from './figures.js';
import { type Rig, peakMemory, type Scenario } from './rig.js';

/** No worker watches the pods here, so none takes time from the baselines. */
const PLAIN = 'plain';

/** A contender with a workload of its own, in a Service. */
class Entry {
  readonly times: number[] = [];

  constructor(
    private readonly race: Race,
    readonly contender: Contender,
    private readonly target: Target,
  ) {}

  /** Returns the seconds of one upgrade, and fails unless it has done what its name says. */
  async upgrade(): Promise<number> {
    const { race, contender, target } = this;
    const { rig } = race;
    const image = `cache:${rig.next()}`;
    const uids = new Set((await this.pods()).map(({ metadata }) => metadata.uid));
    const time = await rig.profile(`${race.work}: ${contender.name}`, () =>
      contender.upgrade(rig, target, image, race.window),
    );
    const isDone = (pod: Pod): boolean =>
      hasReadyCondition(pod) &&
      statusOf(pod, 'app')?.image.endsWith(image) === true &&
      uids.has(pod.metadata.uid) === contender.keepsPods;
    const done = (await this.pods()).filter(isDone).length;
    if (done !== race.pods) {
      throw new Error(`${contender.name}: ${done} of ${race.pods} pods are done.`);
    }
    await rig.atRest(target);
    return time;
  }

  private pods(): Promise<Pod[]> {
    const { name, namespace } = this.target;
    return this.race.rig.kube.list(path('pods', namespace), { labelSelector: `app=${name}` });
  }
}

class Race {
  readonly work: string;
  /** The time of the pods alone. */
  readonly ideal: number;

  constructor(
    readonly rig: Rig,
    readonly pods: number,
    readonly window: number,
  ) {
    this.work = `${pods.toLocaleString('en')} pods of 2 s, ${window} at a time`;
    this.ideal = (2 * pods) / window;
  }

  /** One after the other, which keeps the controllers' queues short. */
  async enterAll(contenders: Contender[]): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const contender of contenders) entries.push(await this.enter(contender));
    return entries;
  }

  async enter(contender: Contender): Promise<Entry> {
    const { options, gate } = contender;
    const managed = options && { ...options, maxUnavailable: this.window };
    const workload = { pods: this.pods, inService: true, gate, managed };
    return new Entry(this, contender, await this.rig.deploy(workload, managed ? undefined : PLAIN));
  }

  /** Against another entry, or else against the ideal. */
  time({ contender, times }: Entry, base?: Entry): Figure {
    const work = `${this.work}: ${contender.name}`;
    return ratio(
      work,
      times,
      base ? median(base.times) : this.ideal,
      base?.contender.name ?? 'ideal',
    );
  }

  /** Of one more upgrade, with nothing else under way. */
  async requests(entry: Entry): Promise<Figure> {
    const requests = await this.rig.requestsDuring(() => entry.upgrade());
    return {
      work: `${this.work}: ${entry.contender.name}: requests for each pod`,
      measured: `${(requests.length / this.pods).toFixed(2)}: ${tally(requests, 8)}`,
    };
  }
}

async function prepare(rig: Rig): ReturnType<Rig['startWorker']> {
  await Promise.all([rig.install(), rig.createNamespace(PLAIN)]);
  return rig.startWorker();
}

/** Alternates between the entries, so that a machine that slows down affects them all. */
async function inTurn(runs: number, entries: Entry[]): Promise<void> {
  for (let round = 0; round < runs; round++) {
    for (const entry of entries) entry.times.push(await entry.upgrade());
  }
}

/** Every entry leaves the machine almost idle, so they run at once, a little apart. */
async function together(runs: number, entries: Entry[]): Promise<void> {
  await Promise.all(
    entries.map(async (entry, index) => {
      await sleep((2000 * index) / entries.length);
      await inTurn(runs, [entry]);
    }),
  );
}

export const serial: Scenario = async function* (rig, runs) {
  await prepare(rig);
  const race = new Race(rig, 20, 1);
  const managed = await race.enterAll([inPlace, gated]);
  for (const entry of managed) yield race.requests(entry);
  const others = await race.enterAll([bareLoop, drainingLoop, native, recreating]);
  await together(runs, [...managed, ...others]);
  // Their use of the cores cannot be told apart.
  rig.profiles.clear();
  for (const entry of [...managed, ...others]) yield race.time(entry);
};

export const medium: Scenario = async function* (rig, runs) {
  const worker = await prepare(rig);
  const race = new Race(rig, 200, 20);
  const entries = await race.enterAll([bareLoop, drainingLoop, inPlace, gated]);
  await inTurn(runs, entries);
  for (const entry of entries) yield race.time(entry);
  yield {
    work: `${race.work}: worker's peak memory`,
    measured: `${peakMemory(worker).toFixed(0)} MB`,
  };
};

export const wide: Scenario = async function* (rig, runs) {
  await prepare(rig);
  const race = new Race(rig, 1000, 100);
  for (const [baseline, ...contenders] of [
    [bareLoop, drainingLoop, inPlace],
    [native, recreating],
  ] as const) {
    const [base, entries] = [await race.enter(baseline), await race.enterAll(contenders)];
    await inTurn(runs, [base, ...entries]);
    yield race.time(base);
    for (const entry of entries) yield race.time(entry, base);
    for (const entry of entries) if (entry.contender.options) yield race.requests(entry);
  }
};
