import {
  ApplicationFailure,
  CancellationScope,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import {
  IGNORED,
  IGNORED_SIGNALS_QUERY,
  ROLLOUT_OBJECT_UPDATE,
  type SignalName,
} from '../core/api/contract.js';
import type { SignalRecord } from '../core/api/status.js';
import type { Target } from '../core/api/target.js';
import type { EarlierRun } from '../core/progress/run-start.js';
import { type ReceivedSignal, type SignalLog, readSignal } from '../core/progress/signal-log.js';
import { activity } from './activities.js';
import { UNREADABLE_BECAUSE, isUnreadable } from './payload-converter.js';

const SIGNED = 'It may carry by, reason and id.';
const DESCRIPTIONS: Record<SignalName, string> = {
  pause: `Start no more pods until resume. ${SIGNED}`,
  resume: `Undo a pause. ${SIGNED}`,
  advance: `Go on after a pause step or a timer, or try again after a stall. With step, only at that step. With to, go to that count or percent and wait there. ${SIGNED}`,
  abort: `Roll back, or stop where there is nothing to roll back. ${SIGNED}`,
  supersede: `End, and leave the pods as they are for the next run. ${SIGNED}`,
};

/** A workflow's own part in handling signals. */
export interface Receiver {
  readonly log: SignalLog;
  step(): number;
  /** Why the run is past the point at which this signal could do anything. */
  whyTooLate(name: SignalName): string | undefined;
  /** Returns why the signal is ignored, if it is. */
  apply(signal: ReceivedSignal): string | undefined;
  ignored(name: SignalName, why: string): void;
  counted(record: SignalRecord): void;
}

/** A signal that has arrived, by itself, as an Update or through the Rollout object. */
export interface Delivery {
  signal: ReceivedSignal;
  /** How many signals and Updates came before it. Absent if Temporal did not deliver it. */
  index?: number;
  /** Kubernetes has checked the sender's name. */
  verified?: boolean;
  /** Why it cannot count, whatever the run is doing. */
  refusal?: string;
  answer?(record: SignalRecord): void;
}

/** Takes signals, their Updates and the Rollout object's requests, and puts each on record. */
export class Steering {
  private delivered = 0;
  private resent = 0;

  /** A workflow that must first learn where it is passes `enqueue`, and calls `take` later. */
  constructor(
    private readonly receiver: Receiver,
    private readonly enqueue = (delivery: Delivery): void => this.take(delivery),
  ) {}

  handle(...names: SignalName[]): void {
    for (const name of names) {
      const description = DESCRIPTIONS[name];
      const deliveryOf = (payload: unknown): Delivery => ({
        ...readDelivery(name, payload),
        index: this.delivered++,
      });
      setHandler(defineSignal<[unknown?]>(name), (payload) => this.enqueue(deliveryOf(payload)), {
        description,
      });
      setHandler(
        defineUpdate<SignalRecord, [unknown?]>(name),
        (payload) => this.ask(deliveryOf(payload)),
        { description: `${description} Fails if it is ignored, and says why.` },
      );
    }
    setHandler(defineQuery(IGNORED_SIGNALS_QUERY), () => this.receiver.log.ignored, {
      description: 'How often each signal was ignored, and why the last time.',
    });
  }

  /** The run reads the object itself, so that no sender can claim that Kubernetes checked a name. */
  handleRolloutObject(target: Target): void {
    const { readObjectSignal } = activity("Read the signal in the workload's Rollout object", {
      retry: { maximumAttempts: 3, initialInterval: '200ms' },
    });
    const read = async (): Promise<SignalRecord | undefined> => {
      const found = await CancellationScope.nonCancellable(() => readObjectSignal(target));
      if (!found) return undefined;
      const { name, payload, verified, whyNotCounted } = found;
      const isOwn = found.run === workflowInfo().firstExecutionRunId;
      const refusal = whyNotCounted ?? (isOwn ? undefined : 'it is for another run');
      return this.ask({ signal: readSignal(name, payload), verified, refusal });
    };
    setHandler(defineUpdate<SignalRecord | undefined>(ROLLOUT_OBJECT_UPDATE), read, {
      description:
        "Sent by a worker when someone has set spec.signal in the workload's Rollout object.",
      unfinishedPolicy: 'ABANDON',
    });
  }

  /** After a reset: each signal to the earlier run counts once, whether or not that run saw it. */
  takeEarlier({ progress, status, unhandled, resent }: EarlierRun): void {
    this.receiver.log.restore(status?.signals ?? [], progress?.signalIds ?? []);
    this.resent = resent;
    for (const { name, payload } of unhandled) this.take(readDelivery(name, payload));
  }

  take(delivery: Delivery): void {
    const record = this.receiver.log.answerTo(delivery.signal) ?? this.judge(delivery);
    delivery.answer?.(record);
  }

  private judge({ signal, index = Infinity, verified = false, refusal }: Delivery): SignalRecord {
    const { receiver } = this;
    const step = receiver.step();
    const why =
      refusal ??
      (index < this.resent ? 'it was received before the workflow was reset' : undefined) ??
      (receiver.log.hasSeenId(signal) ? 'its id has been used before' : undefined) ??
      receiver.whyTooLate(signal.name) ??
      receiver.apply(signal);
    const time = new Date().toISOString();
    const record = receiver.log.add(signal, { time, verified, why, step });
    if (why === undefined) receiver.counted(record);
    else receiver.ignored(signal.name, why);
    return record;
  }

  /** An Update that is ignored fails, since the Temporal UI shows any other as successful. */
  private async ask(delivery: Delivery): Promise<SignalRecord> {
    const record = await new Promise<SignalRecord>((answer) =>
      this.enqueue({ ...delivery, answer }),
    );
    if (record.counted) return record;
    const message = `${record.name} ignored: ${record.why}`;
    const { ignored } = activity(message, { retry: { maximumAttempts: 1 } });
    ignored(message).catch(() => undefined);
    throw ApplicationFailure.nonRetryable(message, IGNORED, record);
  }
}

/** Only `advance` needs its payload. The others count unsigned if theirs cannot be decoded. */
function readDelivery(name: SignalName, payload: unknown): Delivery {
  if (!isUnreadable(payload)) return { signal: readSignal(name, payload) };
  const refusal = name === 'advance' ? `its payload ${UNREADABLE_BECAUSE}` : undefined;
  return { signal: readSignal(name, undefined), refusal };
}

/** The cause of a rollback that a signal asked for. */
export function abortedBy({ signature: { by, reason } }: ReceivedSignal): string {
  return `aborted${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`;
}
