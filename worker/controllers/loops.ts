import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';

/** Resolves to whether to look again. `changed` aborts once the object has changed. */
export type Look = (changed: AbortSignal) => Promise<boolean>;

const LONGEST_BACKOFF_MS = 30_000;

/** Looks at each object in a loop of its own: never twice at once, and again after an error. */
export class Loops {
  private readonly loops = new Map<string, { look?: Look; changed: AbortController }>();
  private stopped = false;

  constructor(private readonly log: Logger) {}

  /** With no `look`, the object is gone. */
  changed(key: string, look?: Look): void {
    const loop = this.loops.get(key);
    if (loop) {
      loop.look = look;
      loop.changed.abort();
    } else if (look && !this.stopped) void this.run(key, look);
  }

  stop(): void {
    this.stopped = true;
    for (const key of this.loops.keys()) this.changed(key);
  }

  private async run(key: string, look: Look): Promise<void> {
    const loop = { look: look as Look | undefined, changed: new AbortController() };
    this.loops.set(key, loop);
    for (let failures = 0; loop.look && !this.stopped;) {
      const { signal } = (loop.changed = new AbortController());
      try {
        if (!(await loop.look(signal)) && !signal.aborted) break;
        failures = 0;
      } catch (error) {
        if (this.stopped) break;
        this.log.warn({ err: error, object: key }, 'Cannot act on a change yet');
        await pause(Math.min(500 * 2 ** failures++, LONGEST_BACKOFF_MS), signal);
      }
    }
    this.loops.delete(key);
  }
}

export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}
