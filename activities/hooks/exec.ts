import type { IncomingMessage } from 'node:http';
import { WebSocket } from 'ws';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { readReply } from '../http/request.js';
import { ANSWER_BYTES, type HookResult } from './http.js';

const PROTOCOL = 'v4.channel.k8s.io';
const STDOUT_CHANNEL = 1;
const STATUS_CHANNEL = 3;

interface Status {
  status?: string;
  message?: string;
  details?: { causes?: { reason?: string; message?: string }[] };
}

/**
 * The Exec of @kubernetes/client-node would not use this connection's credentials and proxy, cannot
 * be cancelled while it connects, and drops the reason for a refusal.
 */
export async function execInPod(
  { connection }: Kube,
  { metadata }: Pod,
  { command, container = '' }: { command: string[]; container?: string },
  signal: AbortSignal,
): Promise<HookResult> {
  const url = new URL(connection.server + path('pods', metadata.namespace, metadata.name, 'exec'));
  url.search = new URLSearchParams({ container, stdout: '1', stderr: '1' }).toString();
  for (const word of command) url.searchParams.append('command', word);
  const { agent, headers } = await connection.credentials();
  signal.throwIfAborted();
  const socket = new WebSocket(url, PROTOCOL, {
    agent,
    headers: { ...headers, 'User-Agent': 'stayput' },
  });
  const terminate = (): void => socket.terminate();
  signal.addEventListener('abort', terminate);
  try {
    return await readResult(socket, () => connection.expire());
  } finally {
    terminate();
  }
}

function readResult(socket: WebSocket, onUnauthorized: () => void): Promise<HookResult> {
  return new Promise((resolve, reject) => {
    let printed: Buffer = Buffer.alloc(0);
    let stdout: Buffer = Buffer.alloc(0);
    // It is kept whole: containerd repeats the command in it, ahead of the exit code.
    const status: Buffer[] = [];
    socket.on('message', (data: Buffer) => {
      const [channel, chunk] = [data[0], data.subarray(1)];
      if (channel === STATUS_CHANNEL) status.push(chunk);
      else printed = endOf(printed, chunk);
      if (channel === STDOUT_CHANNEL) stdout = endOf(stdout, chunk);
    });
    socket.on('unexpected-response', (_request, response: IncomingMessage) => {
      if (response.statusCode === 401) onUnauthorized();
      readReply(response, ANSWER_BYTES).then(
        (reply) =>
          reject(new Error(`${reply.status} ${parseStatus(reply.body).message ?? reply.body}`)),
        reject,
      );
    });
    socket.on('error', reject);
    socket.on('close', () => {
      const text = Buffer.concat(status).toString();
      if (text) resolve(resultOf(parseStatus(text), printed.toString(), stdout.toString()));
      else reject(new Error('the connection ended before the command did'));
    });
  });
}

/** The end of the output is what explains a failure. */
function endOf(before: Buffer, chunk: Buffer): Buffer {
  return Buffer.concat([before, chunk]).subarray(-ANSWER_BYTES);
}

function resultOf(
  { status, message = 'no exit code', details }: Status,
  printed: string,
  output: string,
): HookResult {
  if (status === 'Success') return { passed: true, text: `exit 0 ${printed}`, output };
  const code = details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message;
  return {
    passed: false,
    text: `${code ? `exit ${code}` : causeIn(message)} ${printed}`,
    denied: code === '1',
  };
}

/** Each layer of a runtime puts its own words first, and they would crowd the cause out. */
function causeIn(message: string): string {
  return message.replace(/^.*unable to start container process: /s, '').slice(-ANSWER_BYTES);
}

function parseStatus(text: string): Status {
  try {
    return (JSON.parse(text) as Status | null) ?? {};
  } catch {
    return {};
  }
}
