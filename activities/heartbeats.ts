import { Context } from '@temporalio/activity';
import { HEARTBEAT_TIMEOUT_MS, heartbeatIntervalFor } from '../core/progress/heartbeats.js';

/** Heartbeats for this worker's activities, and so knows which of them are running. */
export class Heartbeats {
  private readonly byWorkflow = new Map<string, Set<Context>>();

  async during<T>(work: () => Promise<T>): Promise<T> {
    const context = Context.current();
    const { workflowExecution, heartbeatTimeoutMs } = context.info;
    const id = workflowExecution?.workflowId ?? '';
    const running = this.byWorkflow.get(id) ?? new Set();
    // Only a heartbeat tells an activity that its workflow has cancelled it and gone on.
    for (const earlier of running) if (isLong(earlier)) earlier.heartbeat();
    this.byWorkflow.set(id, running.add(context));
    const timer = setInterval(() => context.heartbeat(), heartbeatIntervalFor(heartbeatTimeoutMs));
    try {
      return await work();
    } finally {
      clearInterval(timer);
      running.delete(context);
      if (running.size === 0) this.byWorkflow.delete(id);
    }
  }

  isRunning(workflowId: string, runId: string, activityId: string, attempt: number): boolean {
    return this.of(workflowId).some(
      ({ info }) =>
        info.workflowExecution?.runId === runId &&
        info.activityId === activityId &&
        info.attempt === attempt,
    );
  }

  private of(workflowId: string): Context[] {
    return [...(this.byWorkflow.get(workflowId) ?? [])];
  }
}

function isLong({ info }: Context): boolean {
  return (info.heartbeatTimeoutMs ?? 0) > HEARTBEAT_TIMEOUT_MS;
}
