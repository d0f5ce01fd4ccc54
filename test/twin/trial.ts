import { setTimeout as sleep } from 'node:timers/promises';
import type { Memo } from '../../core/api/status.js';
import { lockId } from '../../core/api/target.js';
import { clock } from '../harness/journal.js';
import { describeOpenRun } from '../harness/open-run.js';
import { differencesAtRest, differencesOnTheWay } from './compare.js';
import { type Recording, exposuresOf } from './measures.js';
import { PLAY } from './moves.js';
import type { Move, MoveName, Scenario } from './scenario.js';
import { Side } from './side.js';
import type { Stage } from './stage.js';
import type { Verdict } from './status.js';

const LOOK_EVERY_MS = 200;
/** Nothing announces that a controller has finished, so a side is at rest once it has been still this long. */
const STILL_MS = 700;
/** How long a side is given to start on a release. It may have a reason not to. */
const CATCH_UP_MS = 15_000;
/** Long enough for Kubernetes' controllers to do what they will with no worker to stop them. */
const UNATTENDED_MS = 1500;

export interface Outcome {
  scenario: Scenario;
  /** How the managed side was worse off, or why the trial could not be played. */
  failure?: string;
  played: (MoveName | string)[];
  /** The managed side's, and then the twin's. */
  endings: Verdict[];
  stoppedUnderRequests: number[];
  story: string[];
}

/** One scenario, played on a managed workload and on its twin, and compared after each move. */
export class Trial {
  private readonly notes: string[] = [];
  private readonly played: string[] = [];
  /** When the twin was at rest, and how many of its replicas did not serve then. */
  private readonly rests: { time: number; short: number }[] = [];
  private lastWriteAt = 0;
  private readonly managed: Side;
  private readonly twin: Side;

  constructor(
    private readonly stage: Stage,
    lane: Stage['lanes'][number],
    private readonly scenario: Scenario,
    private readonly patienceMs: number,
  ) {
    this.managed = new Side(stage, lane.managed, scenario, (line) => this.note(`managed: ${line}`));
    this.twin = new Side(stage, lane.twin, scenario, (line) => this.note(`twin: ${line}`));
  }

  /** Never rejects, and leaves both sites fit for the next trial. */
  async run(): Promise<Outcome> {
    const { stage, scenario, sides, managed } = this;
    let cutOff: Promise<unknown> | undefined;
    stage.pool.meddlers.set(managed.site.namespace, (write, worker) => ({
      until: cutOff,
      answered: (code) => {
        this.lastWriteAt = Date.now();
        this.note(`worker ${worker}: ${write.line}: ${code}`);
        return true;
      },
    }));
    if (scenario.canary) stage.canaries++;
    let failure = await this.play((outage) => (cutOff = outage)).then(
      () => undefined,
      (error: Error) => (error instanceof TypeError ? error.stack : error.message),
    );
    if (scenario.canary) stage.canaries--;
    const endings = sides.map(({ verdict }) => verdict);
    const stoppedUnderRequests = sides.map(
      (side) => Object.values(exposuresOf(recordingOf(side))).flat().length,
    );
    const story = failure ? await this.tell() : [];
    await this.cleanUp().catch(
      (error: Error) => (failure ??= `It could not be cleaned up: ${error.message}`),
    );
    return { scenario, failure, played: this.played, endings, stoppedUnderRequests, story };
  }

  private get sides(): [Side, Side] {
    return [this.managed, this.twin];
  }

  private get workflowId(): string {
    const { name, site } = this.managed;
    return lockId(this.stage.pool.taskQueue, {
      kind: this.scenario.kind,
      name,
      namespace: site.namespace,
    });
  }

  private async play(holdBack: (outage: Promise<unknown>) => void): Promise<void> {
    const { scenario, sides, managed, twin, stage } = this;
    await Promise.all(sides.map((side) => side.create()));
    const isReady = (side: Side) =>
      side.verdict === 'done' && side.serving.length === scenario.replicas;
    await this.until('both to be ready', () => sides.every(isReady) && managed.isGuarded);
    if (scenario.canary) await this.until('the webhook', () => !stage.pool.isLaunching);
    this.rests.push({ time: Date.now(), short: 0 });

    for (const [index, move] of scenario.moves.entries()) {
      const table = {
        sides,
        loads: stage.loads,
        until: this.until,
        number: index + 2,
        isLast: index === scenario.moves.length - 1,
      };
      await this.duringOutage(move, holdBack, async () => {
        this.note(`MOVE: ${JSON.stringify(move)}`);
        if ((await PLAY[move.name](table, move)) !== false) this.played.push(move.name);
      });
      await this.compare();
    }
    if (sides.some(({ held }) => held.size > 0)) {
      await this.finally('every image works', (side) => this.letImagesWork(side));
    }
    if (scenario.canary) {
      const run = managed.site.cluster.temporal.workflow.getHandle(this.workflowId);
      const isAtPause = async () =>
        ((await run.describe()).memo as Memo).status?.phase === 'Waiting';
      await this.until('the pause', () => stage.temporal.use(isAtPause));
      await stage.temporal.use(() => run.signal('advance'));
      await this.finally('the canary is approved', () =>
        twin.patch({ spec: { updateStrategy: { rollingUpdate: { partition: 0 } } } }),
      );
    }
    await this.askTheTools();
    if (twin.site.dead.size > 0) {
      await this.finally('the node returns', ({ site }) => site.restoreNodes());
    }
  }

  private async finally(what: string, play: (side: Side) => Promise<unknown>): Promise<void> {
    this.note(`MOVE: ${what}`);
    await Promise.all(this.sides.map(play));
    await this.compare();
  }

  private async letImagesWork({ site: { cluster }, held }: Side): Promise<void> {
    await cluster.nodes.reset();
    for (const image of held) await cluster.nodes.makePullable(image);
    held.clear();
  }

  /** An outage hits every trial, so most are only imitated, by holding back the workers' writes. */
  private async duringOutage(
    { outage }: Move,
    holdBack: (outage: Promise<unknown>) => void,
    play: () => Promise<void>,
  ): Promise<void> {
    const { pool, temporal, canaries } = this.stage;
    if (!outage) return play();
    if (outage === 'Temporal' && temporal.isRested && !pool.isLaunching) {
      this.played.push('with Temporal restarting');
      return void (await Promise.all([temporal.restart(), play()]));
    }
    // A move that waits for a worker would keep the workers from returning.
    const playing = async (start: () => Promise<void>) => {
      const done = start();
      done.catch(() => undefined);
      await sleep(UNATTENDED_MS);
      return { done };
    };
    let moved!: { done: Promise<void> };
    const begin = async () => void (moved = await playing(play));
    if (outage === 'workers' && pool.mayAllDie && !temporal.isRestarting && canaries === 0) {
      this.played.push('with both workers dead');
      await pool.killAll(begin);
    } else {
      this.played.push('with the workers cut off');
      const outageEnds = begin();
      holdBack(outageEnds);
      await outageEnds;
    }
    await moved.done;
  }

  /** Waits for both sides to come to rest, and throws if the managed one stays worse off. */
  private async compare(): Promise<void> {
    const { managed, twin } = this;
    const started = Date.now();
    let [last, stillSince] = ['', started];
    let differences: string[] = [];
    const isSettled = () => {
      const now = [managed.rest, twin.rest, twin.verdict].join('|');
      const isMoving = !managed.rest || !twin.rest || twin.untruth;
      if (now !== last || isMoving) [last, stillSince] = [now, Date.now()];
      differences = differencesAtRest(managed, twin);
      // On a busy machine a controller can be still for seconds before it starts.
      const isYetToAct = (side: Side) =>
        side.verdict === 'waits' && side.serving.length === side.allPods.length;
      const isLate = isYetToAct(twin) || (twin.updated.length > 0 && managed.updated.length === 0);
      const isBehind = isLate && Date.now() - Math.max(started, this.lastWriteAt) < CATCH_UP_MS;
      return Date.now() - stillSince >= STILL_MS && differences.length === 0 && !isBehind;
    };
    await this.until('both sides to come to rest', isSettled).catch((error: Error) => {
      throw differences.length > 0 ? new Error(differences.join('\n')) : error;
    });
    this.rests.push({ time: Date.now(), short: twin.replicas - twin.serving.length });
    this.note(
      `at rest: ${managed.serving.length} serve and it ${managed.verdict}; the twin: ${twin.serving.length}, ${twin.verdict}`,
    );
    const onTheWay = differencesOnTheWay(
      this.scenario,
      recordingOf(managed),
      recordingOf(twin),
      this.rests,
    );
    if (onTheWay.length > 0) throw new Error(onTheWay.join('\n'));
  }

  /** The real tools must say what the comparison has taken them to say. */
  private async askTheTools(): Promise<void> {
    const { managed, twin, scenario } = this;
    const isFailing =
      scenario.kind === 'Deployment' &&
      scenario.moves.some(({ release }) => release === 'crash' || release === 'unready');
    if (isFailing && twin.verdict === 'waits') {
      // A twin that cannot even begin its rollout never reaches its deadline.
      const latest = Date.now() + CATCH_UP_MS;
      await this.until(
        "the twin's deadline",
        () => twin.verdict !== 'waits' || Date.now() > latest,
      );
      await this.compare();
    }
    if (twin.waiting && twin.verdict !== 'waits') {
      await this.until('Helm', () => twin.waiting?.ended && managed.waiting?.ended);
      const [own, other] = [managed.waiting!.ended!, twin.waiting.ended!];
      this.played.push('helm upgrade --wait');
      const lastStart = managed.entries.findLast(({ type }) => type === 'started')!.time;
      if (own.code === 0 && own.at < lastStart) {
        throw new Error('Status: Helm returned before the last pod had started.');
      }
      if (own.code !== 0 && other.code === 0 && scenario.moves.at(-1)?.release !== 'late') {
        throw new Error(
          `Status: Helm failed, and for the twin it did not: ${managed.waiting!.command.output()}`,
        );
      }
    }
    if (scenario.seed % 4 !== 0) return;
    for (const side of this.sides) {
      const before = side.verdict;
      const { code, stdout } = await side.kubectl('rollout', 'status', side.ref, '--watch=false');
      const said = code !== 0 ? 'failed' : stdout.startsWith('Waiting') ? 'waits' : 'done';
      if (said !== before && said !== side.verdict) {
        throw new Error(`kubectl says "${stdout}", not that it ${before}.`);
      }
    }
    this.played.push('kubectl rollout status');
    if (scenario.kind === 'DaemonSet') return;
    const scale = await managed.site.cluster.kube.get<{ status: { replicas?: number } }>(
      `${managed.path}/scale`,
    );
    const pods = scenario.kind === 'Deployment' ? managed.pods : managed.allPods;
    if ((scale.status.replicas ?? 0) !== pods.length) {
      throw new Error(`Status: /scale says ${scale.status.replicas} of ${pods.length} pods.`);
    }
  }

  private readonly until = async (what: string, holds: () => unknown): Promise<void> => {
    for (const start = Date.now(); !(await holds()); await sleep(LOOK_EVERY_MS)) {
      // A worker that is still writing is only slow, unless it never stops.
      const since = Math.min(Math.max(start, this.lastWriteAt), start + 4 * this.patienceMs);
      if (Date.now() > since + this.patienceMs) throw new Error(`Waited in vain for ${what}.`);
    }
  };

  private note(line: string): void {
    this.notes.push(`${clock(Date.now())} * ${line}`);
  }

  private async tell(): Promise<string[]> {
    const lines = [...this.notes, ...this.sides.flatMap((side) => side.story())];
    const { temporal } = this.managed.site.cluster;
    const run = await this.stage.temporal
      .use(() => describeOpenRun(temporal, this.workflowId))
      .catch((error: Error) => error.message);
    return [...lines.sort((a, b) => a.slice(0, 9).localeCompare(b.slice(0, 9))), run];
  }

  private async cleanUp(): Promise<void> {
    await Promise.all(
      this.sides.map(async ({ site }) => {
        await Promise.all([site.cluster.nodes.reset(), site.restoreNodes()]);
        await site.cluster.cleanUp();
      }),
    );
  }
}

function recordingOf({ recording, entries }: Side): Recording {
  return { ...recording, entries };
}
