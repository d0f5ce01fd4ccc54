import { setTimeout as sleep } from 'node:timers/promises';
import { fieldsOf } from '../harness/observer/workloads.js';
import { PERFORM } from './actions.js';
import type { Context } from './context.js';
import type { Action, ActionName } from './scenario.js';

/** Long enough for Kubernetes' controllers to do what they will with no worker to stop them. */
const UNATTENDED_MS = 1500;

/** The second person at the cluster, who does ordinary things and knows nothing of the rollout. */
export class Actor {
  readonly done: ActionName[] = [];
  readonly turnedDown: ActionName[] = [];
  /** While this is pending, the workers' writes to the namespace wait. */
  cutOff?: Promise<unknown>;
  private readonly actions: Action[];
  private acting?: Promise<void>;
  private failure?: unknown;
  private passed = 0;

  constructor(private readonly context: Context) {
    this.actions = [...context.scenario.actions];
  }

  get isIdle(): boolean {
    if (this.failure) throw this.failure;
    return this.acting === undefined;
  }

  async standDown(): Promise<void> {
    this.actions.length = 0;
    await this.acting;
  }

  /** A held Deployment is paused already, so a pause has to come first to mean anything. */
  async beforeStart(): Promise<void> {
    if (this.actions[0]?.name !== 'kubectl rollout pause') return;
    this.actNext();
    const paused = this.context.workload.until(({ workload }) => fieldsOf(workload).spec.paused);
    await Promise.race([paused, this.acting]);
  }

  atStart(): void {
    if (!this.acting && this.actions[0]?.when === 'start') this.actNext();
  }

  atWrite(): void {
    const when = this.actions[0]?.when;
    if (!this.acting && typeof when === 'number' && this.passed++ >= when) this.actNext();
  }

  /** Nothing is written while a rollout waits, so whatever is next happens now. */
  atRest(): void {
    if (!this.acting) this.actNext();
  }

  private actNext(): void {
    const action = this.actions.shift();
    if (!action) return;
    this.acting = this.act(action)
      .catch((error: unknown) => void (this.failure = error))
      .finally(() => {
        this.acting = this.cutOff = undefined;
        this.passed = 0;
      });
  }

  private async act({ name, roll, unattended }: Action): Promise<void> {
    const { context } = this;
    const { pool, api, temporal } = context.stage;
    const perform = async () => {
      context.note(`ACTION: ${name}`);
      const accepted = await PERFORM[name](context, roll);
      (accepted ? this.done : this.turnedDown).push(name);
      return accepted;
    };
    if (!unattended) return void (await sleep(roll % 100).then(perform));
    const allDie = pool.mayAllDie && !api.isRestarting && !temporal.isRestarting;
    const alone = async () => {
      context.note(allDie ? 'both workers are dead' : "the workers' writes are held up");
      if (!(await perform())) return;
      context.saw(allDie ? 'action with both workers dead' : 'action with the workers cut off');
      await sleep(UNATTENDED_MS);
    };
    // Killing both workers is slow. Holding back their writes has the same effect on one workload.
    const outage = allDie ? pool.killAll(alone) : alone();
    if (!allDie) this.cutOff = outage.catch(() => undefined);
    await outage;
  }
}
