import { recordEvent } from '../activities/events/record-event.js';
import { type Target, lockId } from '../core/api/target.js';
import type { KubeObject } from '../core/objects/objects.js';
import { unless } from '../kube/errors.js';
import type { ControllerContext } from './start-workflow.js';

/** Tells of one workload's problem in an Event and in the log, once for as long as it lasts. */
export class Warnings {
  private last?: string;

  constructor(
    private readonly context: ControllerContext,
    private readonly target: Target,
  ) {}

  async warn({ metadata }: KubeObject, reason: string, message: string): Promise<false> {
    if (this.last === message) return false;
    const { runtime, log, taskQueue } = this.context;
    const event = { reason, message, warning: true, key: `${metadata.uid} ${message}` };
    await unless([403, 404], recordEvent(runtime, this.target, event));
    this.last = message;
    log.warn({ workflowId: lockId(taskQueue, this.target) }, message);
    return false;
  }

  clear(): void {
    this.last = undefined;
  }
}
