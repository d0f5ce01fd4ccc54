import http from 'node:http';
import https from 'node:https';
import { oneLine } from '../../core/api/text.js';

export interface Reply {
  status: number;
  body: string;
  /** The body went on beyond the limit. */
  cut: boolean;
}

/** One HTTP request on a connection of its own. It follows no redirect and uses no proxy. */
export async function httpRequest(
  options: https.RequestOptions,
  body: string | undefined,
  limit: number,
): Promise<Reply> {
  const transport = options.protocol === 'https:' ? https : http;
  const length = body === undefined ? {} : { 'Content-Length': Buffer.byteLength(body) };
  const headers = { 'User-Agent': 'stayput', ...options.headers, ...length };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const request = transport.request({ ...options, headers, agent: false }, resolve);
    request.on('error', reject);
    request.on('close', () => reject(new Error('the connection was closed')));
    request.end(body);
  });
  return readReply(response, limit);
}

export async function readReply(response: http.IncomingMessage, limit: number): Promise<Reply> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit) break;
  }
  const body = Buffer.concat(chunks).toString('utf8', 0, limit);
  return { status: response.statusCode ?? 0, body, cut: size > limit };
}

export function causeOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return oneLine(message || String(code));
}
