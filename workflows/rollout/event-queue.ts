import type { HookState } from '../../core/progress/hook-calls.js';
import type { Delivery } from '../steering.js';

/** All that can happen to a run while its main loop waits for an activity. */
export type RunEvent =
  | { kind: 'signal'; delivery: Delivery }
  | { kind: 'cancelled' }
  | { kind: 'reconfigure' }
  | { kind: 'hookEnded'; key: string; outcome: HookState }
  /** `failure` is that of a check, which ends its timer early. */
  | { kind: 'timerEnded'; failure?: string };

/**
 * Hands events to one handler, in order. They wait until the run knows its step, since after a
 * reset an `advance` would otherwise be judged against the first step.
 */
export class EventQueue {
  private waiting: RunEvent[] = [];
  private handler?: (event: RunEvent) => void;

  /** The handler runs at once, so that the main loop starts no write after a signal forbids it. */
  post(event: RunEvent): void {
    if (this.handler) this.handler(event);
    else this.waiting.push(event);
  }

  get isOpen(): boolean {
    return this.handler !== undefined;
  }

  open(handler: (event: RunEvent) => void): void {
    this.handler = handler;
    for (const event of this.waiting.splice(0)) handler(event);
  }

  get holdsSupersede(): boolean {
    return this.waiting.some(
      (event) => event.kind === 'signal' && event.delivery.signal.name === 'supersede',
    );
  }
}
