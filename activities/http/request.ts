import type { Readable } from 'node:stream';
import { MaxBufferError, getStreamAsBuffer } from 'get-stream';
import type { OptionsInit } from 'got';
import { oneLine } from '../../core/api/text.js';
import { proxyAgents } from '../../kube/connection/proxy.js';

export interface Body {
  body: string;
  /** The body went on beyond the limit. */
  cut: boolean;
}

export interface Reply extends Body {
  status: number;
}

/** Posts to a service, through the proxy that the environment names for it. */
export async function postToService(
  url: URL,
  request: { headers: Record<string, string>; body: string; signal: AbortSignal },
  limit: number,
): Promise<Reply> {
  const agent = await proxyAgents(request.signal);
  return httpRequest(url, { ...request, method: 'POST', agent }, limit);
}

/** One request on a connection of its own. It follows no redirect, and is not retried. */
export async function httpRequest(url: URL, options: OptionsInit, limit: number): Promise<Reply> {
  // Loaded late, since most workers and commands never make such a request.
  const { got } = await import('got');
  const stream = got.stream(url, {
    agent: { http: false, https: false },
    decompress: false,
    followRedirect: false,
    throwHttpErrors: false,
    ...options,
    headers: { 'User-Agent': 'stayput', ...options.headers },
    isStream: true,
  });
  // Callers tell failures apart by Node's own error, which got wraps.
  const body = await readUpTo(stream, limit).catch((error: Error) =>
    Promise.reject(error.cause instanceof Error ? error.cause : error),
  );
  return { status: stream.response?.statusCode ?? 0, ...body };
}

export async function readUpTo(stream: Readable, limit: number): Promise<Body> {
  // get-stream fails on a limit of 0.
  const maxBuffer = Math.max(1, limit);
  try {
    return { body: String(await getStreamAsBuffer(stream, { maxBuffer })), cut: false };
  } catch (error) {
    if (!(error instanceof MaxBufferError && 'bufferedData' in error)) throw error;
    return { body: String(error.bufferedData), cut: true };
  }
}

export function causeOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return oneLine(message || String(code));
}
