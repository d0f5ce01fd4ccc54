/* For users' own workflows. This code runs on their workers, and what it starts runs on Stayput's. */
import {
  ApplicationFailure,
  CancelledFailure,
  type ChildWorkflowHandle,
  ParentClosePolicy,
  condition,
  getExternalWorkflowHandle,
  setHandler,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Advance, SignalName, Signature, Workflows } from '../core/api/contract.js';
import type { SpecInput } from '../core/api/spec.js';
import {
  type SignalRecord,
  type Status,
  type StatusSummary,
  blankStatus,
  neededSignal,
} from '../core/api/status.js';
import { type TargetInput, subjectIn } from '../core/api/subject.js';
import { DEFAULT_TASK_QUEUE, type Target, lockId, nameOf } from '../core/api/target.js';
import { idUnder } from '../core/api/temporal-names.js';
import { isStatusSummary } from '../core/progress/fleet-member.js';
import { type Progress, progressSignal } from './signals.js';

export interface HandleOptions {
  /** That of Stayput's workers. The default is `stayput`. */
  taskQueue?: string;
  /** Called with each new status while the rollout is open. */
  onProgress?: (status: StatusSummary) => void;
}

export interface RolloutHandle {
  /** The latest that has arrived. */
  readonly status: StatusSummary;
  /** Resolves once only a signal makes the rollout go on, or it has ended. Check `phase`. */
  waiting(): Promise<StatusSummary>;
  /** Rejects unless it succeeds. The cause is an ApplicationFailure whose type is the phase. */
  result(): Promise<Status>;
  /** Unless `step` is given, it applies only at the step of `status`. */
  advance(payload?: Advance): Promise<Answer>;
  pause(signature?: Signature): Promise<Answer>;
  resume(signature?: Signature): Promise<Answer>;
  abort(signature?: Signature): Promise<Answer>;
}

/** Whether a signal had an effect, and if not, why. */
export type Answer = Pick<SignalRecord, 'counted' | 'why'>;

type Child = ChildWorkflowHandle<() => Promise<Status>>;

// By the child's workflow ID. Temporal gives each run its own copy of a module's variables.
const listeners = new Map<string, (progress: Progress) => void>();

/**
 * Starts a rollout as a child, which is rolled back if this workflow closes first. If one is open
 * already, a spec with only a target follows it, and any other fails.
 */
export async function startRollout(
  spec: SpecInput,
  options: HandleOptions = {},
): Promise<RolloutHandle> {
  const { taskQueue = DEFAULT_TASK_QUEUE } = options;
  const target = checked(spec.target);
  try {
    const child = await startChild<Workflows['rollout']>('rollout', {
      workflowId: lockId(taskQueue, target),
      taskQueue,
      args: [spec],
      memo: { target, startedBy: workflowInfo().workflowId },
      staticSummary: `rollout ${nameOf(target)}`,
      // The default would terminate the rollout, and leave the workload held.
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    });
    return await handleOf(child, target, options);
  } catch (error) {
    const isOpen = (error as Error).name === 'WorkflowExecutionAlreadyStartedError';
    if (!isOpen || Object.keys(spec).length > 1) throw error;
    return followRollout(target, options);
  }
}

/**
 * Follows the rollout of the workload's present template, as after `helm upgrade`. That rollout may
 * have yet to start, or have ended. It goes on if this workflow closes first.
 */
export async function followRollout(
  input: TargetInput,
  options: HandleOptions = {},
): Promise<RolloutHandle> {
  const { taskQueue = DEFAULT_TASK_QUEUE } = options;
  const target = checked(input);
  const child = await startChild<Workflows['follow']>('follow', {
    workflowId: idUnder(lockId(taskQueue, target), `follow/${uuid4().slice(0, 8)}`),
    taskQueue,
    args: [{ target }],
    memo: { target },
    staticSummary: `follow ${nameOf(target)}`,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
  });
  return handleOf(child, target, options);
}

/** Temporal would retry any other kind of error for ever. */
function checked(target: unknown): Target {
  const subject = subjectIn({ target });
  if (subject && 'kind' in subject) return subject;
  const message = 'The target needs a name, and the kind StatefulSet, DaemonSet or Deployment.';
  throw ApplicationFailure.nonRetryable(message, 'Refused');
}

/** Resolves once the rollout is accepted or has ended, so that no signal goes to an earlier one. */
async function handleOf(
  child: Child,
  target: Target,
  { taskQueue = DEFAULT_TASK_QUEUE, onProgress }: HandleOptions,
): Promise<RolloutHandle> {
  let status: StatusSummary = blankStatus('Progressing', 'starting');
  let [latest, isClosed] = [0, false];
  listeners.set(child.workflowId, (progress) => {
    if (progress.sequence < latest) return;
    ({ status, sequence: latest } = progress);
    onProgress?.(status);
  });
  setHandler(progressSignal, (progress) => listeners.get(progress.id)?.(progress), {
    description: 'Sent by each rollout that this workflow has started or follows.',
  });
  void child
    .result()
    .catch(statusOfFailure)
    .then((last) => {
      listeners.delete(child.workflowId);
      [status, isClosed] = [last, true];
    });

  const send = async (name: SignalName, payload: Advance = {}): Promise<Answer> => {
    const signed = { by: workflowInfo().workflowId, id: uuid4(), ...payload };
    const record = (): Answer | undefined => status.signals?.find(({ id }) => id === signed.id);
    if (!isClosed) {
      const rollout = getExternalWorkflowHandle(lockId(taskQueue, target));
      await rollout.signal(name, signed).catch((error: unknown) => {
        // Temporal fails a signal to a rollout that has just ended.
        if (!(error instanceof ApplicationFailure)) throw error;
      });
    }
    // Until the status has the signal, `waiting` would return at the pause that it ends.
    await condition(() => isClosed || record() !== undefined);
    return record() ?? { counted: false, why: 'the run has ended' };
  };

  await condition(() => isClosed || status.step > 0);
  return {
    get status() {
      return status;
    },
    waiting: () => condition(() => isClosed || !!neededSignal(status)).then(() => status),
    result: () => child.result(),
    advance: (payload) => send('advance', { step: status.step, ...payload }),
    pause: (signature) => send('pause', signature),
    resume: (signature) => send('resume', signature),
    abort: (signature) => send('abort', signature),
  };
}

function statusOfFailure({ cause, message }: Error): StatusSummary {
  const hasDetails = cause instanceof ApplicationFailure || cause instanceof CancelledFailure;
  const status: unknown = hasDetails ? cause.details?.[0] : undefined;
  return isStatusSummary(status)
    ? status
    : blankStatus('Stalled', (cause as Error | undefined)?.message ?? message);
}
