import {
  type Payload,
  type PayloadCodec,
  type SerializationContext,
  defaultPayloadConverter,
  optionalTsToMs,
} from '@temporalio/common';
import type { History } from '@temporalio/worker';
import { UNREADABLE, isUnreadable } from '../../core/api/payloads.js';
import type { Memo } from '../../core/api/status.js';
import type { Reset, RunEvent, RunHistory } from '../../core/progress/run-history.js';

export type HistoryEvent = NonNullable<History['events']>[number];
type Payloads = { payloads?: Payload[] | null } | null | undefined;

export interface RunId {
  workflowId: string;
  runId: string;
}

const CONTINUED_BY_WORKFLOW = 1;

/** The reset that began a run. Earlier ones are in the part of the history that it was given. */
export function resetOf(events: HistoryEvent[]): Reset | undefined {
  const failure = events.findLast(isReset)?.workflowTaskFailedEventAttributes;
  return failure?.baseRunId
    ? { baseRunId: failure.baseRunId, reason: failure.failure?.message ?? '' }
    : undefined;
}

function isReset({ workflowTaskFailedEventAttributes: failure }: HistoryEvent): boolean {
  return Boolean(failure?.baseRunId);
}

/** Turns one run's events, as Temporal gives them, into a `RunHistory`. */
export class HistoryDecoder {
  /** By the ID of the event that began each. */
  private readonly events = new Map<number, RunEvent>();
  private needsCodec = false;

  constructor(
    private readonly run: RunId,
    private readonly namespace: string,
    private readonly codecs: PayloadCodec[],
  ) {}

  async decode(events: HistoryEvent[]): Promise<RunHistory> {
    const start = events[0]?.workflowExecutionStartedEventAttributes;
    // A reset copies signals before it schedules the new run's workflow task.
    const resetAt = events.findLastIndex(isReset);
    let isResent = resetAt >= 0;
    for (const [index, event] of events.entries()) {
      if (index > resetAt && event.workflowTaskScheduledEventAttributes) isResent = false;
      const begun = (await this.messageIn(event, isResent)) ?? (await this.commandIn(event));
      if (begun) this.events.set(Number(event.eventId), begun);
      else await this.addOutcome(event);
    }
    return {
      runId: this.run.runId,
      args: await this.required(start?.input),
      memo: await this.memoOf(start?.memo?.fields),
      isContinued: Number(start?.initiator) === CONTINUED_BY_WORKFLOW,
      reset: resetOf(events),
      events: [...this.events.values()],
      needsCodec: this.needsCodec,
    };
  }

  private async messageIn(event: HistoryEvent, isResent: boolean): Promise<RunEvent | undefined> {
    if (event.workflowExecutionCancelRequestedEventAttributes) return { kind: 'cancellation' };
    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal) {
      const [payload] = await this.values(signal.input);
      return { kind: 'signal', name: signal.signalName ?? '', payload, isResent };
    }
    const update =
      event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input ??
      event.workflowExecutionUpdateAdmittedEventAttributes?.request?.input;
    if (!update) return undefined;
    const [payload] = await this.values(update.args);
    return { kind: 'update', name: update.name ?? '', payload, isResent };
  }

  private async commandIn(event: HistoryEvent): Promise<RunEvent | undefined> {
    const memo = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo;
    if (memo) return { kind: 'memo', memo: await this.memoOf(memo.fields) };
    const timeout = optionalTsToMs(event.timerStartedEventAttributes?.startToFireTimeout);
    if (timeout) return { kind: 'timer', ends: (optionalTsToMs(event.eventTime) ?? 0) + timeout };
    const activity = event.activityTaskScheduledEventAttributes;
    if (activity) {
      const id = activity.activityId ?? '';
      const args = await this.required(activity.input, this.ofActivity(id));
      return { kind: 'activity', id, type: activity.activityType?.name ?? '', args };
    }
    const child = event.startChildWorkflowExecutionInitiatedEventAttributes;
    if (child) {
      const workflowId = child.workflowId ?? '';
      const [type, taskQueue] = [child.workflowType?.name ?? '', child.taskQueue?.name ?? ''];
      const args = await this.values(child.input, this.ofWorkflow(workflowId));
      return { kind: 'child', type, workflowId, taskQueue, args };
    }
    const sent = event.signalExternalWorkflowExecutionInitiatedEventAttributes;
    if (!sent) return undefined;
    const workflowId = sent.workflowExecution?.workflowId ?? '';
    const [payload] = await this.values(sent.input, this.ofWorkflow(workflowId));
    return { kind: 'sentSignal', workflowId, name: sent.signalName ?? '', payload };
  }

  private async addOutcome(event: HistoryEvent): Promise<void> {
    const begun = this.events.get(Number(idOfBeginning(event)));
    if (!begun) return;
    switch (begun.kind) {
      case 'cancellation':
      case 'memo':
      case 'signal':
      case 'update':
        // Nothing refers back to these.
        break;
      case 'timer':
        begun.isCancelled = true;
        break;
      case 'sentSignal':
        begun.isSettled = true;
        break;
      case 'activity': {
        const completed = event.activityTaskCompletedEventAttributes;
        begun.outcome = completed ? 'completed' : 'failed';
        [begun.result] = await this.values(completed?.result, this.ofActivity(begun.id));
        break;
      }
      case 'child': {
        const started = event.childWorkflowExecutionStartedEventAttributes;
        if (started) begun.runId = started.workflowExecution?.runId ?? undefined;
        begun.hasEnded = !started;
        [begun.result] = await this.values(resultOfChild(event), this.ofWorkflow(begun.workflowId));
      }
    }
  }

  private async memoOf(fields: Record<string, Payload> | null | undefined): Promise<Memo> {
    const memo: Record<string, unknown> = {};
    for (const [key, payload] of Object.entries(fields ?? {})) {
      // The SDK removes a key by writing a payload with no encoding.
      if (payload.metadata?.encoding) [memo[key]] = await this.required({ payloads: [payload] });
    }
    return memo;
  }

  /** For what no new run could do without. */
  private async required(encoded: Payloads, context?: SerializationContext): Promise<unknown[]> {
    const values = await this.values(encoded, context);
    if (values.some(isUnreadable)) this.needsCodec = true;
    return values;
  }

  private async values(
    encoded: Payloads,
    context = this.ofWorkflow(this.run.workflowId),
  ): Promise<unknown[]> {
    let payloads = encoded?.payloads ?? [];
    if (payloads.length === 0) return [];
    try {
      for (const codec of this.codecs.toReversed()) {
        payloads = await codec.decode(payloads, context);
      }
      return payloads.map((payload) => defaultPayloadConverter.fromPayload(payload));
    } catch {
      return payloads.map(() => UNREADABLE);
    }
  }

  private ofWorkflow(workflowId: string): SerializationContext {
    return { type: 'workflow', namespace: this.namespace, workflowId };
  }

  private ofActivity(activityId: string): SerializationContext {
    const { namespace, run } = this;
    return { type: 'activity', namespace, workflowId: run.workflowId, activityId, isLocal: false };
  }
}

/** The ID of the event that began what this one is the outcome of. */
function idOfBeginning(event: HistoryEvent): unknown {
  const activity =
    event.activityTaskCompletedEventAttributes ??
    event.activityTaskFailedEventAttributes ??
    event.activityTaskTimedOutEventAttributes ??
    event.activityTaskCanceledEventAttributes;
  const external =
    event.childWorkflowExecutionStartedEventAttributes ??
    event.startChildWorkflowExecutionFailedEventAttributes ??
    event.childWorkflowExecutionCompletedEventAttributes ??
    event.childWorkflowExecutionFailedEventAttributes ??
    event.childWorkflowExecutionCanceledEventAttributes ??
    event.childWorkflowExecutionTimedOutEventAttributes ??
    event.childWorkflowExecutionTerminatedEventAttributes ??
    event.externalWorkflowExecutionSignaledEventAttributes ??
    event.signalExternalWorkflowExecutionFailedEventAttributes;
  const timer = event.timerCanceledEventAttributes;
  return activity?.scheduledEventId ?? external?.initiatedEventId ?? timer?.startedEventId;
}

function resultOfChild(event: HistoryEvent): Payloads {
  return (
    event.childWorkflowExecutionCompletedEventAttributes?.result ??
    event.childWorkflowExecutionFailedEventAttributes?.failure?.applicationFailureInfo?.details ??
    event.childWorkflowExecutionCanceledEventAttributes?.details
  );
}
