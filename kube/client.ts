import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { FIELD_MANAGER } from '../core/ownership/field-managers.js';
import { Connection, type Credentials } from './connection/connection.js';
import { errorMessageOf, mayBeFromEmptyCaches, warningIn } from './error-message.js';
import { KubeError, NoCredentials, Unreachable, hasCode, isTemporary, unless } from './errors.js';
import { SharedReads } from './shared-reads.js';

export type Query = Record<string, string | number | boolean | undefined>;

const patchTypes = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
};

export interface RequestOptions {
  query?: Query;
  /** How a PATCH is read. Default: merge. */
  as?: keyof typeof patchTypes;
  /** False where 429 and 500 are final answers, as for an eviction. */
  retry?: boolean;
  /** Skips the queue. For the few reads on which a pod's admission or a worker's health rests. */
  urgent?: boolean;
  /** Hears each warning of the API server, as kubectl prints them. */
  onWarning?: (text: string) => void;
  signal?: AbortSignal;
}

export interface KubeOptions {
  kubeconfig?: string;
  /** Default: the kubeconfig's current context. */
  context?: string;
  /** For a request's first attempt, from when it is sent. */
  timeoutMs?: number;
  attempts?: number;
  /** How many reads, and how many writes, may be under way. Watches do not count. */
  inFlight?: number;
}

export interface Versioned {
  metadata: { uid: string; resourceVersion: string };
}

type Attempt<T> = (timeoutMs: number) => Promise<T>;

interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

export const MAX_IN_FLIGHT = 16;
const PAGE_SIZE = 250;
/** The API server gives up on a request after this long. */
const LONGEST_TIMEOUT_MS = 60_000;
const LONGEST_RETRY_WAIT_MS = 10_000;
/** An API server that has just started denies every request until it has read the Roles. */
const WARM_UP_MS = 10_000;

/**
 * Plain JSON over the Kubernetes API. The generated client drops fields that it does not know,
 * which a tool that writes templates back cannot afford.
 *
 * A request is sent again when no answer comes, so a write that must happen once has to be
 * conditional. The conflict that it then gets may be with itself: see `KubeError.resent`.
 */
export class Kube {
  readonly connection: Connection;
  private readonly timeoutMs: number;
  private readonly attempts: number;
  /** Apart, so that writes which wait for someone's slow webhook hold up no reads. */
  private readonly limits: Record<'reads' | 'writes', LimitFunction>;
  private readonly sharedReads = new SharedReads();
  private lastOutage = -Infinity;

  constructor(options: KubeOptions = {}) {
    const { kubeconfig, context, timeoutMs = 15_000, attempts = 5 } = options;
    const { inFlight = MAX_IN_FLIGHT } = options;
    this.limits = { reads: pLimit(inFlight), writes: pLimit(inFlight) };
    this.connection = new Connection(kubeconfig, context);
    this.timeoutMs = timeoutMs;
    this.attempts = attempts;
  }

  get<T>(path: string, options?: RequestOptions): Promise<T> {
    return this.request('GET', path, undefined, options);
  }

  find<T>(path: string): Promise<T | undefined> {
    return unless([404], this.get<T>(path));
  }

  create<T>(path: string, body: object, options?: RequestOptions): Promise<T> {
    return this.request('POST', path, body, options);
  }

  replace<T>(path: string, body: object, options?: RequestOptions): Promise<T> {
    return this.request('PUT', path, body, options);
  }

  patch<T>(path: string, body: object, options?: RequestOptions): Promise<T> {
    return this.request('PATCH', path, body, options);
  }

  delete<T>(path: string, body: object = {}, options?: RequestOptions): Promise<T> {
    return this.request('DELETE', path, body, options);
  }

  async list<T>(path: string, query: Query = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(path, query)) items.push(...page.items);
    return items;
  }

  /** A fresh list, shared with all who ask for it at about the same time. None may change it. */
  listShared<T>(path: string, query: Query = {}): Promise<T[]> {
    return this.sharedReads.read(path + JSON.stringify(query), () => this.list<T>(path, query));
  }

  /** Keeps only the version of each object, since thousands of whole pods would fill the memory. */
  async listVersions(path: string, query: Query = {}): Promise<Versioned[]> {
    const versions: Versioned[] = [];
    for await (const { items } of this.pages<Versioned>(path, query)) {
      for (const { metadata } of items) {
        const { uid, resourceVersion } = metadata;
        versions.push({ metadata: { uid, resourceVersion } });
      }
    }
    return versions;
  }

  listVersionsShared(path: string, query: Query = {}): Promise<Versioned[]> {
    const key = `versions of ${path}${JSON.stringify(query)}`;
    return this.sharedReads.read(key, () => this.listVersions(path, query));
  }

  async *pages<T>(path: string, query: Query, signal?: AbortSignal): AsyncGenerator<Page<T>> {
    let next: string | undefined;
    do {
      const paged = { ...query, limit: PAGE_SIZE, continue: next };
      const page = await this.get<Page<T>>(path, { query: paged, signal });
      next = page.metadata.continue;
      yield page;
    } while (next);
  }

  /** The API server's clock, to the second: the one that sets `creationTimestamp`. */
  async serverTime(): Promise<number> {
    const response = await this.send('GET', {}, (timeoutMs) =>
      this.open('GET', '/version', undefined, {}, timeoutMs),
    );
    response.resume();
    return Date.parse(response.headers.date ?? '') || Date.now();
  }

  close(): void {
    this.connection.close();
  }

  request<T>(
    method: string,
    path: string,
    body?: object,
    options: RequestOptions = {},
  ): Promise<T> {
    return this.send(method, options, async (timeoutMs) => {
      const answer = await this.read(await this.open(method, path, body, options, timeoutMs));
      try {
        return JSON.parse(answer) as T;
      } catch {
        throw this.unreachable(new Error('the answer is not JSON, so it may come from a proxy'));
      }
    });
  }

  /** One attempt, resolved when the headers of a successful answer arrive. */
  async open(
    method: string,
    path: string,
    body: object | undefined,
    { query = {}, as = 'merge', signal, onWarning }: RequestOptions,
    idleMs: number = this.timeoutMs,
  ): Promise<http.IncomingMessage> {
    const url = new URL(this.connection.server + path);
    const named = method === 'GET' || method === 'DELETE' ? {} : { fieldManager: FIELD_MANAGER };
    for (const [key, value] of Object.entries({ ...named, ...query })) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    const credentials = await this.credentials(signal);
    const { agent, headers: identity } = credentials;
    const payload = body && Buffer.from(JSON.stringify(body));
    const headers = {
      ...identity,
      'User-Agent': 'stayput',
      Accept: 'application/json',
      'Content-Type': method === 'PATCH' ? patchTypes[as] : 'application/json',
      'Content-Length': payload?.length ?? 0,
    };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const transport = url.protocol === 'http:' ? http : https;
      const options = { method, headers, agent, signal, timeout: idleMs };
      const request = transport.request(url, options, resolve);
      request.on('timeout', () => request.destroy(new Error(`silent for ${idleMs / 1000}s`)));
      request.on('error', (error) => {
        if (!signal?.aborted) this.lastOutage = Date.now();
        reject(this.unreachable(error));
      });
      request.end(payload);
    });
    if (onWarning) response.headersDistinct.warning?.map(warningIn).forEach(onWarning);
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    if (code === 401) this.connection.expire(credentials);
    const message = errorMessageOf(await this.read(response)) || `HTTP ${code}`;
    if (code === 502 || code === 503) this.lastOutage = Date.now();
    const isWarmingUp =
      code === 403 && Date.now() - this.lastOutage < WARM_UP_MS && mayBeFromEmptyCaches(message);
    throw new KubeError(isWarmingUp ? 503 : code, message, retryAfterMs(response.headers));
  }

  /** Every outage is reported in these words, whichever request or watch met it. */
  unreachable(cause: NodeJS.ErrnoException): Unreachable {
    const why = cause.message || cause.code;
    return new Unreachable(`Cannot reach Kubernetes at ${this.connection.server}: ${why}`);
  }

  /** A request keeps its place between attempts, so that a failing server gets fewer requests. */
  private send<T>(method: string, options: RequestOptions, once: Attempt<T>): Promise<T> {
    if (options.urgent) return this.retrying(options, once);
    const limit = method === 'GET' ? this.limits.reads : this.limits.writes;
    return limit(() => this.retrying(options, once));
  }

  private async retrying<T>({ retry, signal }: RequestOptions, once: Attempt<T>): Promise<T> {
    let { timeoutMs } = this;
    let renewed = false;
    let mayHaveLanded = false;
    for (let attempt = 1; ; attempt++) {
      const sentAt = performance.now();
      try {
        return await once(timeoutMs);
      } catch (error) {
        if (signal?.aborted) throw error;
        if (error instanceof KubeError) error.resent = mayHaveLanded;
        mayHaveLanded ||= !(error instanceof KubeError) || error.code >= 500;
        // A request that got a 401 had no effect, so any request may be sent once more.
        if (hasCode(error, 401) && !renewed) {
          renewed = true;
          continue;
        }
        const tookMs = performance.now() - sentAt;
        const last = retry === false || attempt >= this.attempts || tookMs >= LONGEST_TIMEOUT_MS;
        if (last || error instanceof NoCredentials || !isTemporary(error)) throw error;
        // A server that is only slow would otherwise never get to answer.
        if (tookMs > timeoutMs / 2) timeoutMs = Math.min(timeoutMs * 2, LONGEST_TIMEOUT_MS);
        const asked = error instanceof KubeError ? error.retryAfterMs : undefined;
        const wait = asked ?? 50 * 2 ** attempt * Math.random();
        await sleep(Math.min(wait, LONGEST_RETRY_WAIT_MS), null, { signal });
      }
    }
  }

  /** An exec plugin may take minutes, and a request that is aborted must not wait for it. */
  private credentials(signal: AbortSignal | undefined): Promise<Credentials> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(this.unreachable(new Error('the request was aborted')));
      if (signal?.aborted) return giveUp();
      signal?.addEventListener('abort', giveUp);
      void this.connection
        .credentials()
        .then(resolve, reject)
        .finally(() => signal?.removeEventListener('abort', giveUp));
    });
  }

  private read(response: http.IncomingMessage): Promise<string> {
    return text(response).catch((error: Error) => Promise.reject(this.unreachable(error)));
  }
}

/** Retry-After is a number of seconds or, from some proxies, a date. */
function retryAfterMs({ 'retry-after': after = '' }: http.IncomingHttpHeaders): number | undefined {
  const ms = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return ms > 0 ? ms : undefined;
}
