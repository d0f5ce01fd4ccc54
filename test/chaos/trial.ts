import { setTimeout as sleep } from 'node:timers/promises';
import { guardName } from '../../core/guard/role.js';
import { path } from '../../core/objects/paths.js';
import { unless } from '../../kube/errors.js';
import type { Cluster } from '../harness/index.js';
import { clock } from '../harness/journal.js';
import type { Expectations } from '../harness/observer/evidence.js';
import { addPolicy } from '../sandbox/managed/policy.js';
import { Actor } from './actor.js';
import { addBystanders } from './bystanders.js';
import type { Context } from './context.js';
import { FaultInjector } from './fault-injector.js';
import { featuresIn } from './features.js';
import { readGuard } from './guard.js';
import { nameOf, newVersion } from './manifest.js';
import { FleetOperator } from './operators/fleet.js';
import { GuardedOperator } from './operators/guarded.js';
import { OnDeleteOperator } from './operators/on-delete.js';
import type { Operator, Sighting } from './operators/operator.js';
import { ReplaceOperator } from './operators/replace.js';
import { RolloutOperator } from './operators/rollout.js';
import { FAILED_CHECK, rolloutOptions } from './options.js';
import { Owner } from './owner.js';
import { whenReady } from './ready.js';
import type { Meddling, Write } from './relay.js';
import { type ActionName, type FaultName, type Scenario, isManaged } from './scenario.js';
import type { Stage } from './stage.js';
import type { Feature } from './summary.js';
import { Writes } from './writes.js';

/** For deploying, judging and cleaning up, which have time limits of their own as a rule. */
const SPARE_MS = 180_000;

export interface Outcome {
  scenario: Scenario;
  ending?: string;
  injected: FaultName[];
  actions: ActionName[];
  /** Actions that Kubernetes or the tool refused. */
  turnedDown: ActionName[];
  features: Feature[];
  failure?: string;
  /** Writes, faults, actions, phases, the nodes' journal and the pods' readiness, in order. */
  story: string[];
}

/** One workload, from its first rollout to the observer's verdict. */
export class Trial {
  private readonly story: string[] = [];
  private readonly features = new Set<Feature>();
  private readonly waits: (() => Promise<void>)[] = [];
  private context!: Context;
  private operator!: Operator;
  private injector!: FaultInjector;
  private actor!: Actor;
  private lastSeen = '';

  constructor(
    private readonly stage: Stage,
    private readonly cluster: Cluster,
    private readonly scenario: Scenario,
    private readonly patienceMs: number,
  ) {}

  /** Never rejects, and leaves the namespace fit for the next trial. */
  async run(): Promise<Outcome> {
    const { stage, scenario, cluster } = this;
    cluster.journal.forget();
    const verdict: Pick<Outcome, 'ending' | 'failure'> = await within(
      this.patienceMs + SPARE_MS,
      this.play(),
    ).then(
      (ending) => ({ ending }),
      (error: Error) => ({ failure: error instanceof TypeError ? error.stack : error.message }),
    );
    stage.pool.meddlers.delete(cluster.namespace);
    const story = this.tell();
    await within(SPARE_MS, this.cleanUp(verdict.failure !== undefined)).catch((error: Error) => {
      verdict.failure ??= `It could not be cleaned up: ${error.message}`;
    });
    return {
      ...{ scenario, ...verdict, story, features: [...this.features] },
      injected: this.injector?.injected ?? [],
      actions: this.actor?.done ?? [],
      turnedDown: this.actor?.turnedDown ?? [],
    };
  }

  private readonly note = (line: string): void => {
    this.story.push(`${clock(Date.now())} * ${line}`);
  };

  private tell(): string[] {
    const name = nameOf(this.scenario);
    const shown = (this.context?.workload.readiness() ?? []).map(
      ({ time, pod, ready }) => `${clock(time)} ${pod} is shown as ${ready ? 'ready' : 'unready'}`,
    );
    const ofPods = [...this.cluster.journal.tail(600), ...shown];
    const lines = [...this.story, ...ofPods.filter((line) => line.includes(name))];
    return lines.sort((a, b) => a.slice(0, 9).localeCompare(b.slice(0, 9)));
  }

  private async play(): Promise<string> {
    const { stage, scenario, cluster, note } = this;
    const context = (this.context = await this.deploy());
    const operator = (this.operator = operatorFor(context));
    this.injector = new FaultInjector(stage, operator, scenario.faults, note);
    this.actor = new Actor(context);
    stage.pool.meddlers.set(cluster.namespace, (write, worker) => this.meddle(write, worker));
    await this.actor.beforeStart();
    await operator.alone(() => operator.start());
    this.actor.atStart();
    const last = await operator.until((seen) => this.attend(seen));
    for (const wait of this.waits) await wait();
    await operator.judge(last, this.expectations());
    for (const feature of featuresIn(context, this.expectations())) this.features.add(feature);
    return last.terminated ? 'Terminated' : `${last.phase}`;
  }

  private async deploy(): Promise<Context> {
    const { stage, scenario, cluster, note } = this;
    const { kube, namespace } = cluster;
    const name = nameOf(scenario);
    const object = `${scenario.kind.toLowerCase()}s/${name}`;
    const remove = (at: string, query = {}) =>
      cluster.afterwards(() => unless([404], kube.delete(at, {}, { query })));
    if (scenario.hook === 'exec') await stage.api.use(() => cluster.grant('exec'));
    if (scenario.prePull) await stage.api.use(() => cluster.grant('createPods'));
    if (scenario.fresh) await stage.api.use(() => cluster.grant('deleteClaims'));
    if (scenario.claims) {
      remove(path('persistentvolumeclaims', namespace), { labelSelector: `app=${name}` });
    }
    if (scenario.budget) {
      const spec = { maxUnavailable: 1, selector: { matchLabels: { app: name } } };
      await stage.api.use(() =>
        cluster.create('poddisruptionbudgets', { metadata: { name }, spec }),
      );
      remove(path('poddisruptionbudgets', namespace, name));
    }
    const owner = new Owner(stage, scenario, cluster, note);
    if (scenario.policy) {
      const rollout = rolloutOptions(stage, scenario, newVersion(scenario));
      await stage.api.use(() => addPolicy(cluster, rollout, { matchLabels: { app: name } }, name));
      remove(path('rolloutpolicies', namespace, name));
    }
    if (!scenario.ownGuard && !isManaged(scenario)) {
      // While someone else's Role has the guard's name, a command cannot make a guard.
      const metadata = { name: guardName({ kind: scenario.kind, name }) };
      await stage.api.use(() => cluster.create('roles', { metadata }));
      remove(path('roles', namespace, metadata.name));
    }
    await owner.create();
    const workload = await stage.api.use(() =>
      cluster.workload(scenario.kind, name, { ready: false }),
    );
    remove(workload.path);
    await whenReady(stage, workload);
    // Those of the trial before must not pass for claims that this one has lost.
    await workload.until(({ claims }) =>
      claims.every(({ metadata }) => !metadata.deletionTimestamp),
    );
    const isGuarded = async () => (await readGuard(stage, cluster, workload.target)).inForce;
    if (scenario.via === 'guard') while (!(await isGuarded())) await sleep(300);
    const isHeldByGuard = async () => {
      const { inForce, held } = await readGuard(stage, cluster, workload.target);
      return inForce && held;
    };
    const role = `roles/${guardName(workload.target)}`;
    const context: Context = {
      ...{ stage, scenario, cluster, workload, owner, note },
      writes:
        scenario.via === 'guard' || scenario.ownGuard
          ? new Writes(role, scenario.ownGuard ? isHeldByGuard : isGuarded)
          : new Writes(object, () => scenario.via === 'watch'),
      deadline: Date.now() + this.patienceMs,
      saw: (feature) => this.features.add(feature),
      beforeVerdict: (wait) => this.waits.push(wait),
    };
    await stage.api.use(async () => {
      if (scenario.hook === 'http') await stage.hooks.servePods(cluster);
      if (scenario.bystanders) await addBystanders(context);
      await workload.mark();
    });
    return context;
  }

  private meddle(write: Write, worker: number): Meddling {
    // A guarded workload's Rollout object is written before the trial has started, and at no step.
    if (write.object.startsWith('rollouts/')) return { answered: () => true };
    const landed = this.context.writes.sent(write);
    const meddling = this.injector.meddle(write, worker);
    // A fleet's first member is not the actor's workload.
    // Nor is the second worker's late attempt to put the guard in force a part of the rollout.
    const isLateGuard =
      this.scenario.via === 'guard' &&
      write.object.startsWith('roles/') &&
      !write.holds &&
      this.context.writes.heldAt === 0;
    if (!write.object.includes('-first') && !isLateGuard) this.actor.atWrite();
    return {
      until: Promise.all([meddling.until, this.actor.cutOff]),
      answered: (code) => {
        this.context.writes.answeredToWorkers++;
        if (code < 300 || code === 503) landed();
        return meddling.answered(code);
      },
    };
  }

  /** The workflow's report only tells the operator what to do next. True when nothing is left. */
  private async attend(seen: Sighting): Promise<boolean> {
    const { operator, actor, injector, scenario } = this;
    const line = `${seen.terminated ? 'Terminated' : seen.phase}: ${seen.message}`;
    if (seen.phase && line !== this.lastSeen) this.note((this.lastSeen = line));
    if (seen.message?.includes(FAILED_CHECK)) this.features.add('check that fails');
    if (seen.closed) {
      const isCalm = () => injector.isIdle && actor.isIdle;
      if (!isCalm() || !(await operator.atEnd(seen)) || !isCalm()) return false;
      injector.standDown();
      await actor.standDown();
      return true;
    }
    // A run that is terminated before it has stored `resume` leaves its pause to the next, which says so.
    const { injected } = injector;
    if (
      seen.phase === 'Paused' &&
      injector.isIdle &&
      injected.indexOf('terminate') > injected.indexOf('pause and resume')
    ) {
      await operator.send((run) => run.resume());
    }
    if (seen.phase !== 'Waiting' && seen.phase !== 'Stalled') return false;
    if (seen.phase === 'Waiting' && scenario.check) {
      if (scenario.check === 'passes') this.features.add('check that passes');
      return false;
    }
    actor.atRest();
    if (!actor.isIdle) return false;
    if (seen.phase === 'Stalled') await operator.atStall(seen);
    else {
      if (!operator.advanced && !operator.turned) await this.judgeCanary();
      await operator.atPause(seen);
    }
    return false;
  }

  private expectations(): Expectations {
    const { budget, maxUnavailable, minReady } = this.scenario;
    const { podLosses, wasChanged, interference } = this.context.writes;
    // A PodDisruptionBudget knows nothing of minReady, and learns late of others' deletions.
    const bounded = budget && !minReady && podLosses === 0 && !wasChanged;
    return {
      ...{ minReady, interference, mayRaiseSurge: true, lag: () => this.injector.lag.longest() },
      maxUnavailable: bounded ? 1 : maxUnavailable,
      ...this.operator.expectations(),
    };
  }

  private judgeCanary(): Promise<void> {
    const { podLosses, newTemplates } = this.context.writes;
    // An updated pod that is deleted or scaled away may leave its place in the step to another, and
    // the step is made good after another's template.
    const partition = (this.scenario.canary ?? 0) * (1 + newTemplates) + podLosses;
    return this.stage.api.use(() =>
      this.context.workload.keptPromisesSoFar({ ...this.expectations(), partition }),
    );
  }

  private async cleanUp(failed: boolean): Promise<void> {
    const { stage, cluster } = this;
    if (failed) {
      this.injector?.standDown();
      await this.actor?.standDown();
      await stage.temporal.use(async () => this.operator?.terminate());
    }
    await stage.api.use(() => stage.temporal.use(() => cluster.cleanUp()));
  }
}

function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`It hung for ${ms / 1000}s.`)), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function operatorFor(context: Context): Operator {
  const { change, via } = context.scenario;
  if (change === 'replace') return new ReplaceOperator(context);
  if (via === 'watch') return new OnDeleteOperator(context);
  if (via === 'guard') return new GuardedOperator(context);
  return via === 'fleet' ? new FleetOperator(context) : new RolloutOperator(context);
}
