import { setTimeout as sleep } from 'node:timers/promises';

/** Each request is paid for with a pause of at least this long. */
const SHORTEST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
/** A large read that is repeated without end keeps the API server busy for a fifth of the time. */
const PAUSE_PER_MS_OF_READING = 4;
/** This much pause may be owed, so that the few reads of a single rollout never wait. */
const CREDIT_MS = 1000;

interface Line {
  /** The request that new callers join, since it has not been sent yet. */
  next?: Promise<unknown>;
  /** Resolves when the next request may be sent. */
  free: Promise<unknown>;
  pausesEndAt: number;
  expiry?: NodeJS.Timeout;
}

/**
 * Lets callers that need the same fresh read share one request, and limits how often that is sent.
 * No caller gets the answer to a request that was sent before it asked.
 */
export class SharedReads {
  private readonly lines = new Map<string, Line>();

  read<T>(key: string, send: () => Promise<T>): Promise<T> {
    const line = this.lines.get(key) ?? { free: Promise.resolve(), pausesEndAt: 0 };
    this.lines.set(key, line);
    clearTimeout(line.expiry);
    line.next ??= line.free.then(() => {
      const answer = send();
      line.next = undefined;
      line.free = this.pauseAfter(key, line, answer);
      return answer;
    });
    return line.next as Promise<T>;
  }

  private async pauseAfter(key: string, line: Line, answer: Promise<unknown>): Promise<void> {
    const sentAt = performance.now();
    await answer.catch(() => undefined);
    const now = performance.now();
    const pauseMs = Math.min((now - sentAt) * PAUSE_PER_MS_OF_READING, LONGEST_PAUSE_MS);
    line.pausesEndAt = Math.max(line.pausesEndAt, now) + Math.max(pauseMs, SHORTEST_PAUSE_MS);
    const owedMs = line.pausesEndAt - now;
    if (!line.next) line.expiry = setTimeout(() => this.lines.delete(key), owedMs).unref();
    if (owedMs > CREDIT_MS) await sleep(owedMs - CREDIT_MS);
  }
}
