/* An event changes only the run's state. Acting on that is left to the main loop, which alone writes. */
import { CancellationScope, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { SIGNALS, type SignalName } from '../../core/api/contract.js';
import type { Memo, SignalRecord, Status } from '../../core/api/status.js';
import { RECONFIGURE_SIGNAL } from '../../core/api/temporal-names.js';
import { describeSignal } from '../../core/progress/describe.js';
import { BEFORE_ROLLOUT_KEY } from '../../core/progress/hook-calls.js';
import type { ReceivedSignal } from '../../core/progress/signal-log.js';
import {
  PODS_ARE_MOVING,
  advance,
  isPlainAdvance,
  nextStep,
} from '../../core/progress/step-state.js';
import { ownSubject } from '../details.js';
import { statusQuery } from '../signals.js';
import { type Receiver, Steering, abortedBy } from '../steering.js';
import type { RunEvent } from './event-queue.js';
import { stopAwaitingVolumes } from './growth.js';
import { awaitsHandOver } from './phase.js';
import type { Run } from './run.js';

const EVENT_REASONS: Record<SignalName, string> = {
  pause: 'RolloutPaused',
  resume: 'RolloutResumed',
  advance: 'RolloutAdvanced',
  abort: 'RolloutAborted',
  supersede: 'RolloutSuperseding',
};

/** Answers queries from now on, and puts signals and a cancellation into the run's queue. */
export function listen(run: Run): Steering {
  const { events, status } = run;
  setHandler(statusQuery, () => (!events.isOpen && carriedStatus()) || status.full(), {
    description: "The phase, the progress and every pod's state.",
  });
  const steering = new Steering(receiverOf(run), (delivery) =>
    events.post({ kind: 'signal', delivery }),
  );
  steering.handle(...SIGNALS);
  setHandler(defineSignal(RECONFIGURE_SIGNAL), () => events.post({ kind: 'reconfigure' }), {
    description: "Sent by a worker when the workload's options or update strategy have changed.",
  });
  const subject = ownSubject();
  if (subject && 'kind' in subject) steering.handleRolloutObject(subject);
  CancellationScope.current().cancelRequested.catch(() => events.post({ kind: 'cancelled' }));
  return steering;
}

/** A run that has continued as new starts with the memo of the run before. */
function carriedStatus(): Status | undefined {
  const { status, pods = [], previousRevision }: Memo = workflowInfo().memo ?? {};
  return status && { ...status, pods, previousRevision };
}

/** Opens the run's queue, and handles what has waited in it. */
export function handleEvents(run: Run, steering: Steering): void {
  run.events.open((event) => handleEvent(run, steering, event));
}

function handleEvent(run: Run, steering: Steering, event: RunEvent): void {
  const { steps, workload, status, publisher } = run;
  switch (event.kind) {
    case 'signal':
      return steering.take(event.delivery);
    case 'cancelled': {
      steps.update({ cancelled: true });
      const why = whyTooLate(run, 'abort') ?? abort(run, 'cancelled');
      if (why !== undefined) status.note(`abort ignored: ${why}`);
      return publisher.publish();
    }
    case 'reconfigure':
      return workload.settingsChanged();
    case 'hookEnded':
      workload.setHook(event.key, event.outcome);
      if (event.key === BEFORE_ROLLOUT_KEY && event.outcome === 'passed') {
        steps.update({ beforeRolloutPassed: true });
        publisher.publish();
      }
      return;
    case 'timerEnded':
      return event.failure ? run.fail(event.failure) : steps.update(nextStep(steps.progress));
  }
}

function receiverOf(run: Run): Receiver {
  const { steps, status, publisher } = run;
  return {
    log: status.signals,
    step: () => steps.step,
    whyTooLate: (name) => whyTooLate(run, name),
    apply: (signal) => applySignal(run, signal),
    ignored(name: SignalName): void {
      status.note(status.signals.ignored[name]?.note ?? '');
      publisher.publish();
    },
    counted(record: SignalRecord): void {
      if (record.id !== undefined) steps.rememberSignal(record.id);
      publisher.recordEvent({
        reason: EVENT_REASONS[record.name],
        message: describeSignal(record),
      });
      publisher.publish();
    },
  };
}

/** A signal that stops the run counts to the last, since it cuts short a cleanup that hangs. */
function whyTooLate(
  { steps, status, workload, outcome }: Run,
  name: SignalName,
): string | undefined {
  if (status.phase === 'Refused') return 'its request was refused';
  if (name === 'supersede') return undefined;
  if (steps.isStopping) return 'it is stopping';
  const stops = name === 'abort' && !steps.canRollBack && !status.ending;
  const isLate = name === 'pause' && workload.facts.awaitsGrowth;
  return (outcome && !stops) || isLate ? 'it has finished with its pods' : undefined;
}

/** This and the functions below return why the signal is ignored, if it is. */
function applySignal(run: Run, signal: ReceivedSignal): string | undefined {
  const { steps } = run;
  const { paused } = steps.progress;
  switch (signal.name) {
    case 'pause':
      return paused ? 'it is paused' : void steps.update({ paused: true });
    case 'resume':
      return paused ? void steps.update({ paused: undefined }) : 'it is not paused';
    case 'advance':
      return applyAdvance(run, signal.rest);
    case 'abort':
      return abort(run, abortedBy(signal));
    case 'supersede':
      return void steps.update({ superseded: true });
  }
}

function applyAdvance(run: Run, payload: unknown): string | undefined {
  const { steps, status, workload } = run;
  const { progress } = steps;
  if (awaitsHandOver(status.situation) && !progress.paused && isPlainAdvance(payload, steps.step)) {
    return void steps.update({ handOverApproved: true });
  }
  const advanced = advance(progress, payload, workload.facts.total);
  if (advanced === PODS_ARE_MOVING && status.work.kind === 'wait') {
    return `it is waiting for ${status.work.why}`;
  }
  if (typeof advanced === 'string') return advanced;
  steps.update(advanced);
  if (progress.stall) run.tryAgain();
  return undefined;
}

function abort(run: Run, why: string): string | undefined {
  const { steps, status } = run;
  const { stall, paused } = steps.progress;
  if (run.workload.facts.awaitsGrowth) return void stopAwaitingVolumes(run, why);
  if (status.abortStalls) {
    return stall ? 'it has stalled, and rollback is Never' : void run.stallInPlaceOfRollback(why);
  }
  if (steps.isAborted && !stall && !paused) return 'it is rolling back';
  if (steps.isAborted && stall) run.tryAgain();
  steps.abort(stall ? `${why} after a stall: ${stall.why}` : why);
  return undefined;
}
