import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../core/objects/objects.js';
import { Changes } from './changes.js';
import type { Kube, Query } from './client.js';
import { KubeError, Unreachable, hasCode, isTemporary } from './errors.js';

const CATCH_UP_SECONDS = 1;
const LONGEST_RETRY_AFTER_MS = 60_000;
/** A stream that lasted this long resets the back-off. */
const STABLE_MS = 30_000;
const LONGEST_ABSENT_WAIT_MS = 15_000;
/** A watch that owes a change and is silent for this long is taken to be stuck. */
const LAG_MS = 3000;
/** A server that is slow to list is slow to deliver too, and more lists would only add to that. */
const LAG_PER_MS_OF_LISTING = 4;
/** A watch that keeps delivering other changes is catching up, and gets this many times as long. */
const BUSY_LAG_FACTOR = 10;

export interface WatchOptions<T> {
  query?: Query;
  /** Drops what the reader does not need before an object is kept. */
  trim?: (object: T) => T;
  /** Called for each addition, change and deletion, in order. */
  onChange?: (object: T | undefined, before: T | undefined) => void;
  /** Called when the watch has become live, and when it has broken. */
  onState?: (error: Error | undefined) => void;
  /** If the server lacks the resource or forbids reading it, that is no error: see `absent`. */
  optional?: boolean;
  /** The server sends a bookmark about once a minute, so longer silence means a dead connection. */
  idleMs?: number;
}

interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: T & { code?: number; message?: string; details?: { retryAfterSeconds?: number } };
}

/**
 * A live copy of a collection. After a break it resumes from its last version, which spares a busy
 * server a list. It lists again if the server refuses that version, or if the stream fell silent.
 */
export class Watch<T extends KubeObject> extends Changes {
  /** By UID. */
  readonly items = new Map<string, T>();
  /** False until listed, and from a break until the changes that it missed have been read. */
  live = false;
  error: Error | undefined;
  /** Why an optional collection cannot be read. It keeps the items that it had. */
  absent: KubeError | undefined;
  /** Settles with the first list, or rejects with the first failure while the watch tries on. */
  readonly ready: Promise<void>;
  /** The last list that was answered, by `performance.now()`. */
  lastList?: { sentAt: number; tookMs: number };
  private isListing = false;
  private heardAt = 0;
  private version = '0';
  private resumable = false;
  private attempt = new AbortController();
  private stopped = false;

  constructor(
    private readonly kube: Kube,
    private readonly path: string,
    private readonly options: WatchOptions<T> = {},
  ) {
    super();
    this.ready = new Promise((resolve, reject) => void this.run(resolve, reject));
    this.ready.catch(() => undefined);
  }

  values(): T[] {
    return [...this.items.values()];
  }

  /** Whether every change up to that version of this collection has been delivered. */
  hasSeen(resourceVersion: string): boolean {
    return BigInt(this.version) >= BigInt(resourceVersion);
  }

  /**
   * Waits until the copy shows a change that is known to have happened. If the watch is stuck it
   * lists again, once for all who wait. It throws if the watch stays broken.
   */
  async expect(isShown: () => boolean): Promise<void> {
    const since = performance.now();
    const isDone = (): boolean => this.live && (isShown() || (this.lastList?.sentAt ?? 0) > since);
    const lagMs = (): number =>
      Math.max(LAG_MS, (this.lastList?.tookMs ?? 0) * LAG_PER_MS_OF_LISTING);
    while (!(await this.until(isDone, LAG_MS))) {
      const error = this.stopped
        ? new Unreachable('The watch was stopped.')
        : (this.error ?? this.absent);
      if (error) throw error;
      const now = performance.now();
      const isStuck = now - this.heardAt >= lagMs() || now - since >= lagMs() * BUSY_LAG_FACTOR;
      if (isStuck && !this.isListing) this.relist();
    }
  }

  relist(): void {
    this.live = false;
    this.isListing = true;
    this.resumable = false;
    this.attempt.abort();
  }

  stop(): void {
    this.stopped = true;
    this.relist();
  }

  private async run(listed: () => void, failed: (error: unknown) => void): Promise<void> {
    for (let failures = 0; !this.stopped;) {
      const { signal } = (this.attempt = new AbortController());
      const began = Date.now();
      let retryAfterMs = 0;
      try {
        if (!this.resumable) await this.list(signal);
        else await this.catchUp(signal);
        listed();
        const seconds = 1800 + Math.floor(Math.random() * 600);
        while (await this.follow(seconds, signal, () => this.goLive(signal)));
        this.live = false;
      } catch (error) {
        this.live = false;
        if (signal.aborted) continue;
        this.isListing = false;
        // After a 410 the server no longer has the changes since this version.
        if (!isTemporary(error) && !hasCode(error, 401)) this.resumable = false;
        if (this.options.optional && hasCode(error, 403, 404)) {
          this.absent = error;
          retryAfterMs = Math.min(500 * 2 ** failures, LONGEST_ABSENT_WAIT_MS);
          listed();
          this.goLive(signal);
        } else {
          if (error instanceof KubeError) retryAfterMs = error.retryAfterMs ?? 0;
          this.error = error as Error;
          failed(error);
          this.options.onState?.(this.error);
        }
      }
      if (Date.now() - began > STABLE_MS) failures = 0;
      const backOff = Math.min(50 * 2 ** failures++, 2000);
      const wait = Math.max(backOff, Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS));
      await sleep(wait, null, { signal }).catch(() => undefined);
    }
    failed(new Error('The watch was stopped.'));
  }

  private async list(signal: AbortSignal): Promise<void> {
    const found = new Map<string, T>();
    const sentAt = performance.now();
    let version = this.version;
    this.isListing = true;
    for await (const page of this.kube.pages<T>(this.path, this.options.query ?? {}, signal)) {
      for (const item of page.items) found.set(item.metadata.uid, this.trim(item));
      version = page.metadata.resourceVersion;
    }
    signal.throwIfAborted();
    this.heardAt = performance.now();
    this.lastList = { sentAt, tookMs: this.heardAt - sentAt };
    this.isListing = false;
    this.resumable = true;
    if (this.absent) this.live = false;
    this.absent = undefined;
    for (const uid of [...this.items.keys()]) if (!found.has(uid)) this.remove(uid);
    for (const item of found.values()) this.put(item);
    this.version = version;
    this.goLive(signal);
  }

  /**
   * Reads the changes that were missed during a break. The server does not mark where they end, so
   * this goes on until the copy has reached the server's present version, or until a short watch
   * runs its full time with nothing to deliver.
   */
  private async catchUp(signal: AbortSignal): Promise<void> {
    // With a label selector, the server might read every object to find the one.
    const query = { ...this.options.query, labelSelector: undefined, limit: 1 };
    const page = await this.kube.get<KubeObject>(this.path, { query, signal, retry: false });
    const present = page.metadata.resourceVersion;
    // A store that was restored from a backup has gone back to earlier versions.
    if (BigInt(present) < BigInt(this.version)) return this.list(signal);
    const opened = (): void => void (this.error = undefined);
    while (!this.hasSeen(present)) {
      const before = this.version;
      const onTime = await this.follow(CATCH_UP_SECONDS, signal, opened);
      if (!onTime) throw this.kube.unreachable(new Error('it ended a watch before its time'));
      if (this.version === before) return;
    }
  }

  private goLive(signal: AbortSignal): void {
    if (this.live || signal.aborted) return;
    this.live = true;
    this.error = undefined;
    this.options.onState?.(undefined);
    this.notify();
  }

  /** Applies the changes since the last version. True if the server ended the stream on time. */
  private async follow(
    timeoutSeconds: number,
    signal: AbortSignal,
    opened: () => void,
  ): Promise<boolean> {
    const query = {
      ...this.options.query,
      watch: true,
      allowWatchBookmarks: true,
      resourceVersion: this.version,
      timeoutSeconds,
    };
    // The margin allows for a server whose clock runs faster.
    const due = performance.now() + timeoutSeconds * 995;
    const idleMs = this.options.idleMs ?? 150_000;
    const response = await this.kube.open('GET', this.path, undefined, { query, signal }, idleMs);
    // Whatever kept the bookmarks from arriving may do the same to a resumed watch.
    response.on('timeout', () => (this.resumable = false));
    opened();
    for await (const lines of linesOf(response, this.kube)) {
      for (const line of lines) this.apply(JSON.parse(line) as WatchEvent<T>);
      this.heardAt = performance.now();
      this.notify();
    }
    signal.throwIfAborted();
    return performance.now() >= due;
  }

  private apply({ type, object }: WatchEvent<T>): void {
    if (type === 'ERROR') {
      const { code = 500, message = 'watch failed', details } = object;
      throw new KubeError(code, message, (details?.retryAfterSeconds ?? 0) * 1000);
    }
    this.version = object.metadata.resourceVersion;
    if (type === 'DELETED') this.remove(object.metadata.uid);
    else if (type !== 'BOOKMARK') this.put(this.trim(object));
  }

  private trim(object: T): T {
    const trimmed = this.options.trim?.(object) ?? object;
    delete trimmed.metadata.managedFields;
    return trimmed;
  }

  private put(object: T): void {
    const before = this.items.get(object.metadata.uid);
    if (before?.metadata.resourceVersion === object.metadata.resourceVersion) return;
    this.items.set(object.metadata.uid, object);
    this.options.onChange?.(object, before);
  }

  private remove(uid: string): void {
    const before = this.items.get(uid);
    if (this.items.delete(uid)) this.options.onChange?.(undefined, before);
  }
}

/** The whole lines of each chunk. */
async function* linesOf(response: IncomingMessage, kube: Kube): AsyncGenerator<string[]> {
  let rest = '';
  try {
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop() ?? '';
      yield lines.filter(Boolean);
    }
  } catch (error) {
    throw kube.unreachable(error as Error);
  }
}
