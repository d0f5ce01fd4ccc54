import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { WorkflowNotFoundError } from '@temporalio/client';
import type { Memo } from '../../../core/api/status.js';
import type { Expectations } from '../../harness/observer/evidence.js';
import { Run } from '../../harness/run.js';
import type { Context } from '../context.js';
import { CRASHING, type Version, newVersion, oldVersion } from '../manifest.js';
import { FAILED_CHECK } from '../options.js';
import { isManaged } from '../scenario.js';

/** A memo cannot be subscribed to. */
const ASK_EVERY_MS = 1000;
/** A memo shows a stall until a worker has taken up the signal that answers it. */
const ANSWER_AGAIN_MS = 8000;
const WORKFLOW_TASK_COMPLETED = 7;

export type Sighting = Partial<Memo['status']> & {
  closed: boolean;
  terminated: boolean;
  /** The key of the template that the run rolls out. */
  template?: string;
  isByWorker?: boolean;
};

/** The person at the controls of one workload. It remembers what it asked for, for the verdict. */
export abstract class Operator {
  version: Version;
  /** A rollback was asked for, in whichever way. */
  turned: boolean;
  /** It has gone on from the canary. */
  advanced = false;
  protected starts = 0;
  protected startedAt = 0;
  protected resets = 0;
  protected run!: Run;
  private turn: Promise<unknown> = Promise.resolve();
  private readonly runIds = new Set<string>();
  private answered = { message: '', at: 0, count: 0 };
  private sentStray = false;
  private superseding = false;

  constructor(protected readonly context: Context) {
    const { scenario } = context;
    this.version = newVersion(scenario);
    this.turned = scenario.change === 'crash' || scenario.check === 'fails';
  }

  get hasStarted(): boolean {
    return this.starts > 0 || !isManaged(this.context.scenario);
  }

  protected abstract launch(): Promise<Run>;

  /** Called with a run that has closed. True if nothing is left to do, and the verdict can follow. */
  abstract atEnd(seen: Sighting): Promise<boolean>;

  /** Throws unless the workload is as the last run says, and every promise was kept. */
  abstract judge(last: Sighting, expected: Expectations): Promise<void>;

  /** What the user has asked for or agreed to. */
  expectations(): Expectations {
    return { disruptions: 1 + Number(this.turned) + this.context.writes.newTemplates };
  }

  async start(): Promise<void> {
    this.startedAt = Date.now();
    this.superseding = false;
    this.run = await this.launch();
    this.starts++;
    this.context.note(`started, toward ${JSON.stringify(this.version)}`);
  }

  /** One thing at a time, so that a run that is being reset or restarted is not taken for ended. */
  alone<T>(work: () => Promise<T>): Promise<T> {
    const done = this.turn.then(work);
    this.turn = done.catch(() => undefined);
    return done;
  }

  async look(): Promise<Sighting> {
    const described = await this.ask((run) => run.handle.describe());
    if (!described) return { closed: false, terminated: false };
    const { status: brief, template, trigger } = (described.memo ?? {}) as Memo;
    const { name } = described.status;
    await this.noticeRun(described.runId, described.raw.workflowExecutionInfo?.firstRunId);
    const closed = name !== 'RUNNING' && name !== 'CONTINUED_AS_NEW';
    return {
      ...brief,
      template,
      isByWorker: trigger !== undefined,
      closed,
      terminated: name === 'TERMINATED',
    };
  }

  async until(isDone: (seen: Sighting) => Promise<boolean> | boolean): Promise<Sighting> {
    for (; ; await sleep(ASK_EVERY_MS)) {
      const seen = await this.alone(async () => {
        const now = await this.look();
        return { now, done: await isDone(now) };
      });
      if (seen.done) return seen.now;
      if (Date.now() > this.context.deadline) {
        throw new Error(`It never ended: ${JSON.stringify(seen.now)}`);
      }
    }
  }

  /** False if the workflow has ended. */
  async send(request: (run: Run) => Promise<unknown>): Promise<boolean> {
    return (await this.ask((run) => request(run).then(() => true))) ?? false;
  }

  abort(how: 'abort' | 'cancel' = 'abort'): Promise<boolean> {
    this.turned = true;
    return this.send((run) => run[how]());
  }

  supersede(): Promise<boolean> {
    // A managed workload's next run is started by the workers, and may stall in its turn.
    this.superseding = !isManaged(this.context.scenario);
    return this.send((run) => run.supersede());
  }

  async atPause({ step }: Sighting): Promise<void> {
    this.advanced = true;
    await this.send((run) => run.advance({ step }));
  }

  /** Throws if nothing in the trial accounts for the stall. */
  async atStall(seen: Sighting): Promise<void> {
    const { message = '' } = seen;
    const { answered } = this;
    if (this.superseding) return;
    if (message === answered.message && Date.now() - answered.at < ANSWER_AGAIN_MS) return;
    this.answered = { message, at: Date.now(), count: answered.count + 1 };
    const { scenario, writes, saw, note } = this.context;
    const crashes = message.includes(`crashing on ${CRASHING}`);
    // Where others let the crashing template reach every pod, it passes for the last good one.
    if (crashes && writes.wasChanged && message.includes('left to roll back')) {
      return void (await this.supersede());
    }
    if (crashes || this.isFailedCheck(message)) return void (await this.abort());
    // The webhook is down whenever the worker that serves it is.
    if (scenario.pin === 'Required' && /\bpin(ned)?\b|webhook/.test(message)) {
      return void (await this.send((run) => run.advance({ step: seen.step })));
    }
    if (!writes.wasChanged || !namesOtherWriter(message)) throw new Error(`Stalled: ${message}`);
    const answer = (['advance', 'abort', 'supersede'] as const)[
      (scenario.seed + answered.count) % 3
    ]!;
    note(`answering with ${answer}`);
    saw(`${answer} after another's write`);
    if (answer === 'advance') await this.send((run) => run.advance({ step: seen.step }));
    else await this[answer]();
  }

  /** To one of its workflow tasks, as the Temporal UI does. */
  async reset(roll: number): Promise<boolean> {
    const { cluster, scenario, note, saw } = this.context;
    const { workflowService, options } = cluster.temporal;
    const reset = await this.ask(async ({ handle: { workflowId } }) => {
      const { runId, closeTime } = await this.run.handle.describe();
      const { events } = await cluster.temporal.workflow
        .getHandle(workflowId, runId)
        .fetchHistory();
      const tasks = (events ?? []).filter(({ eventType }) => eventType === WORKFLOW_TASK_COMPLETED);
      const toStart = scenario.change === 'replace' && roll % 2 === 0;
      const point = tasks[toStart ? 0 : roll % tasks.length];
      if (!point || closeTime) return false;
      await workflowService.resetWorkflowExecution({
        namespace: options.namespace,
        workflowExecution: { workflowId, runId },
        workflowTaskFinishEventId: point.eventId,
        requestId: randomUUID(),
      });
      note(`reset to event ${point.eventId} of ${events?.length}`);
      const continued =
        events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
      if (scenario.change === 'replace' && point === tasks[0] && !continued) {
        saw('replace reset to its start');
      }
      return true;
    });
    if (reset) this.resets++;
    return reset ?? false;
  }

  /** Ends what a failed trial has left running. */
  async terminate(): Promise<void> {
    await this.run?.terminate().catch(() => undefined);
  }

  protected get isGoingBack(): boolean {
    return isDeepStrictEqual(this.version, oldVersion(this.context.scenario));
  }

  /** A refusal that goes away if the request is sent again. */
  protected isPassingRefusal(seen: Sighting): boolean {
    const { message = '' } = seen;
    const { writes, scenario } = this.context;
    return (
      // A command that finds Kubernetes down fails at once, so that its sender hears of it.
      (message.startsWith('Cannot reach Kubernetes') && !seen.isByWorker) ||
      writes.changedAt > this.startedAt ||
      (scenario.strayArgument === true && this.starts === 1) ||
      (scenario.pin === 'Required' && message.includes('webhook'))
    );
  }

  /** Under the workload's own ID. */
  protected async startWorkflow(type: string, input: object): Promise<Run> {
    const { stage, cluster, workload, scenario, saw } = this.context;
    const stray = scenario.strayArgument && !this.sentStray;
    this.sentStray = true;
    if (stray) saw('stray second argument');
    const args = [
      { target: workload.target, ...input },
      ...(stray ? [scenario.seed % 2 ? {} : null] : []),
    ];
    const workflowId = workload.workflowId({ worker: stage.pool });
    const { taskQueue } = stage.pool;
    const handle = await stage.temporal.use(() =>
      cluster.temporal.workflow.start(type, { workflowId, taskQueue, args }),
    );
    return new Run(handle, cluster.journal);
  }

  /** Undefined if there is no such workflow, or it has ended and takes no signal. */
  private async ask<T>(request: (run: Run) => Promise<T>): Promise<T | undefined> {
    try {
      return await this.context.stage.temporal.use(() => request(this.run));
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  private isFailedCheck(message: string): boolean {
    return this.context.scenario.check === 'fails' && message.includes(FAILED_CHECK);
  }

  /** A run that is not its workflow's first either continues another, or comes from a reset. */
  private async noticeRun(runId: string, firstRunId?: string | null): Promise<void> {
    if (runId === firstRunId || this.runIds.has(runId)) return;
    this.runIds.add(runId);
    const { workflowService, options } = this.context.cluster.temporal;
    const page = await this.ask(({ handle: { workflowId } }) =>
      workflowService.getWorkflowExecutionHistory({
        ...{ namespace: options.namespace, execution: { workflowId, runId } },
        maximumPageSize: 1,
      }),
    );
    const started = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes;
    if (!started?.continuedExecutionRunId) return;
    this.context.note('continued as new');
    this.context.saw('continue-as-new');
  }
}

/** The API server records who set a field, but not who removed one or deleted the object. */
function namesOtherWriter(message: string): boolean {
  return /\b(kubectl|helm)\b|\bhold\b|lifted the guard|\bdeleted\b/.test(message);
}
