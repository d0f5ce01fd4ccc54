import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { getStreamAsBuffer } from 'get-stream';
import type { Logger } from 'pino';
import type { Runtime } from '../activities/runtime.js';
import { Refusal } from '../core/api/refusal.js';
import { plainText } from '../core/api/text.js';
import { type KeyPair, evictionTokenOf } from './certificate.js';
import { reviewEviction } from './eviction-review.js';
import { podPatch } from './pod-review.js';
import type { AdmissionRequest, Answer } from './review.js';
import { reviewStatefulSet } from './statefulset-review.js';

export interface WebhookOptions {
  runtime: Runtime;
  port: number;
  /** Default: loopback. */
  host?: string;
  certDir?: string;
  log: Pick<Logger, 'info' | 'warn'>;
}

/** The API server accepts no larger object. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;
const RELOAD_MS = 2000;
const WRONG_PATH =
  "Stayput lets the pod be evicted as it is. The webhook's path does not match its certificate. Upgrade the chart, or run stayput install again.";

/** Where `install` writes the certificate and `worker` reads it, unless given a directory. */
export function defaultCertDir(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local/state'), 'stayput/webhook');
}

/** Serves the admission webhook for new pods, for evictions, and for a StatefulSet's immutable fields. */
export async function serveWebhook(options: WebhookOptions): Promise<{ close(): Promise<void> }> {
  const { port, host = '127.0.0.1', certDir = defaultCertDir(), log } = options;
  let pair = await readKeyPair(certDir).catch((error: Error) => {
    throw new Refusal(
      `The webhook has no certificate in ${certDir} (${error.message}). Make one with: stayput install --webhook-url URL`,
    );
  });
  // Idle connections stay open. The API server does not repeat a review that meets a closing one.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    handleRequest(options, pair, request, response).catch(() => response.destroy());
  });
  try {
    server.setSecureContext(contextOf(pair));
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw new Refusal(`Cannot serve the webhook on ${host}:${port}: ${(error as Error).message}`);
  }

  // Polled, because a mounted Secret changes by a swap of links, which a file watch misses.
  const reload = async (): Promise<void> => {
    const next = await readKeyPair(certDir);
    if (next['tls.crt'] === pair['tls.crt'] && next['tls.key'] === pair['tls.key']) return;
    pair = next;
    server.setSecureContext(contextOf(next));
    log.info('webhook certificate reloaded');
  };
  const timer = setInterval(() => {
    reload().catch((error: Error) => log.warn({ err: error }, 'webhook certificate not reloaded'));
  }, RELOAD_MS).unref();

  return {
    async close() {
      clearInterval(timer);
      const forceClose = setTimeout(() => server.closeAllConnections(), 1000);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(forceClose);
    },
  };
}

async function readKeyPair(dir: string): Promise<KeyPair> {
  return {
    'tls.crt': await readFile(join(dir, 'tls.crt'), 'utf8'),
    'tls.key': await readFile(join(dir, 'tls.key'), 'utf8'),
  };
}

function contextOf(pair: KeyPair): { cert: string; key: string } {
  return { cert: pair['tls.crt'], key: pair['tls.key'] };
}

function hasEvictionToken({ url = '' }: IncomingMessage, pair: KeyPair): boolean {
  const token = evictionTokenOf(pair);
  if (!token) return true;
  const given = Buffer.from(/\/([0-9a-f]+)(\?|$)/.exec(url)?.[1] ?? '');
  return given.length === token.length && timingSafeEqual(given, Buffer.from(token));
}

async function handleRequest(
  options: WebhookOptions,
  pair: KeyPair,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const review = request.method === 'POST' ? await readReview(request) : undefined;
  if (!review) return void response.writeHead(400).end('Expected an AdmissionReview.\n');
  const { patch, warnings, retryLater } = await answer(options, review, () =>
    hasEvictionToken(request, pair),
  ).catch((error: Error): Answer => {
    options.log.warn({ err: error, namespace: review.namespace }, 'admitted as it is');
    return {};
  });
  const change = patch && {
    patchType: 'JSONPatch',
    patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
  };
  const verdict = retryLater
    ? {
        allowed: false,
        status: { code: 429, reason: 'TooManyRequests', message: plainText(retryLater) },
      }
    : { allowed: true };
  response.writeHead(200, { 'Content-Type': 'application/json' }).end(
    JSON.stringify({
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      response: { uid: review.uid, ...verdict, warnings: warnings?.map(plainText), ...change },
    }),
  );
}

async function answer(
  { runtime }: WebhookOptions,
  review: AdmissionRequest<never>,
  hasToken: () => boolean,
): Promise<Answer> {
  const { kube, policy } = runtime;
  if (review.kind?.kind === 'Eviction') {
    return hasToken() ? reviewEviction(runtime, review) : { warnings: [WRONG_PATH] };
  }
  return review.kind?.kind === 'StatefulSet'
    ? reviewStatefulSet(kube, policy.guardName, review)
    : { patch: await podPatch(kube, review) };
}

async function readReview(request: IncomingMessage): Promise<AdmissionRequest<never> | undefined> {
  try {
    const body = await getStreamAsBuffer(request, { maxBuffer: MAX_BODY_BYTES });
    const review = JSON.parse(body.toString()) as { request?: AdmissionRequest<never> };
    return typeof review.request?.uid === 'string' ? review.request : undefined;
  } catch {
    return undefined;
  }
}
