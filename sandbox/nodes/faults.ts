import { EventEmitter, once } from 'node:events';

/**
 * `sync` comes before the node has looked at a spec with that image. `grow` is a claim's stage, and
 * goes by its new size in place of an image.
 */
export const stages = ['sync', 'stop', 'pull', 'ready', 'grow'] as const;
export type Stage = (typeof stages)[number];

interface Hold {
  stage: Stage;
  image: string;
  pod?: string;
  arrived: Set<string>;
}

/** The holds and pull failures that a test has set up in one namespace. */
export class Faults {
  private readonly holds = new Map<number, Hold>();
  private readonly pullable = new Map<string, boolean>();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private lastId = 0;

  hold(stage: Stage, image: string, pod: string | undefined): number {
    this.holds.set(++this.lastId, { stage, image, pod, arrived: new Set() });
    return this.lastId;
  }

  release(id: number): void {
    this.holds.delete(id);
    this.changes.emit('change');
  }

  /** The pods that have reached a hold, once there are `count` or it is released. */
  async reached(id: number, count: number): Promise<string[]> {
    const arrived = this.holds.get(id)?.arrived ?? new Set();
    while (this.holds.has(id) && arrived.size < count) await this.changed();
    return [...arrived];
  }

  isHeld(stage: Stage, image: string, pod: string): boolean {
    return this.matching(stage, image, pod).length > 0;
  }

  async waitAt(stage: Stage, image: string, pod: string, signal?: AbortSignal): Promise<void> {
    for (const hold of this.matching(stage, image, pod)) hold.arrived.add(pod);
    this.changes.emit('change');
    while (this.isHeld(stage, image, pod)) await this.changed(signal);
  }

  setPullable(image: string, pullable: boolean): void {
    this.pullable.set(image, pullable);
    this.changes.emit('change');
  }

  /** Undefined if no test has said, in which case the image's tag decides. */
  isPullable(image: string): boolean | undefined {
    return this.pullable.get(image);
  }

  reset(): void {
    this.holds.clear();
    this.pullable.clear();
    this.changes.emit('change');
  }

  async changed(signal?: AbortSignal): Promise<void> {
    await once(this.changes, 'change', { signal });
  }

  private matching(stage: Stage, image: string, pod: string): Hold[] {
    return [...this.holds.values()].filter(
      (hold) => hold.stage === stage && hold.image === image && (hold.pod ?? pod) === pod,
    );
  }
}
