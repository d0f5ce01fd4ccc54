import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { ApiWriter } from './api-writer.js';
import type { Condition, Status } from './status.js';

const READINESS = ['Ready', 'ContainersReady'];
const TRANSIENT_CONDITIONS = ['PodResizePending', 'PodResizeInProgress'];

/**
 * Writes a pod's status in the background. Of those that queue behind a write, the last is sent.
 */
export class Publisher {
  /** Resolves when all that has been published so far is written. */
  written: Promise<void> = Promise.resolve();
  private readonly startTime = new Date().toISOString();
  private readonly transitions = new Map<string, Condition>();
  private last = '';
  private next: Status | undefined;
  private newest: Status | undefined;

  constructor(
    private readonly api: ApiWriter,
    private readonly pod: Pod,
  ) {}

  publish(status: Status, lateMs: number): void {
    const text = JSON.stringify(status);
    if (text === this.last) return;
    this.last = text;
    const timed = {
      ...status,
      conditions: status.conditions?.map((one) => this.withTransitionTime(one)),
    };
    if (lateMs > 0) void sleep(lateMs).then(() => this.enqueue(timed));
    else this.enqueue(timed);
  }

  /** Whether the API server's copy of the pod has another readiness than the node last published. */
  differsFrom({ status }: Pod): boolean {
    const readiness = (conditions: Condition[] = []): string =>
      READINESS.map((type) => conditions.find((one) => one.type === type)?.status).join();
    return !!this.newest && readiness(this.newest.conditions) !== readiness(status?.conditions);
  }

  publishAgain(): void {
    if (this.newest) this.enqueue(this.newest);
  }

  private withTransitionTime(condition: Condition): Condition {
    const before = this.transitions.get(condition.type);
    const same = before?.status === condition.status;
    const lastTransitionTime = same ? before.lastTransitionTime : new Date().toISOString();
    const timed = { ...condition, lastTransitionTime };
    this.transitions.set(condition.type, timed);
    return timed;
  }

  private enqueue(status: Status): void {
    const queued = this.next !== undefined;
    this.next = this.newest = status;
    if (!queued) this.written = this.written.then(() => this.write());
  }

  /** A strategic patch merges conditions by type, so gates and others' conditions survive it. */
  private write(): Promise<void> {
    const { conditions = [], ...rest } = this.next ?? {};
    this.next = undefined;
    const removed = TRANSIENT_CONDITIONS.filter(
      (type) => this.transitions.has(type) && !conditions.some((one) => one.type === type),
    );
    const status = {
      ...rest,
      observedGeneration: rest.observedGeneration ?? null,
      startTime: this.startTime,
      conditions: [
        ...conditions.map((one) => ({
          ...one,
          reason: one.reason ?? null,
          message: one.message ?? null,
          observedGeneration: one.observedGeneration ?? null,
        })),
        ...removed.map((type) => ({ type, $patch: 'delete' })),
      ],
    };
    const { namespace, name, uid } = this.pod.metadata;
    return this.api.send(
      'PATCH',
      path('pods', namespace, name, 'status'),
      { metadata: { uid }, status },
      'strategic',
    );
  }
}
