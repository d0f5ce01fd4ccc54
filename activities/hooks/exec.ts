import type { IncomingMessage } from 'node:http';
import { Writable } from 'node:stream';
import type { KubeConfig, V1Status } from '@kubernetes/client-node';
// The package's index loads every generated API class, which takes 0.7 s and 80 MB.
import { Exec } from '@kubernetes/client-node/dist/exec.js';
import type { WebSocketInterface } from '@kubernetes/client-node/dist/web-socket-handler.js';
import { WebSocket } from 'ws';
import type { Pod } from '../../core/objects/objects.js';
import type { Kube } from '../../kube/client.js';
import type { Connection } from '../../kube/connection/connection.js';
import { errorMessageOf } from '../../kube/error-message.js';
import { readUpTo } from '../http/request.js';
import { ANSWER_BYTES, type HookResult } from './http.js';

/** Version 5 only adds a way to close standard input, which a hook does not have. */
const PROTOCOL = 'v4.channel.k8s.io';

export async function execInPod(
  { connection }: Kube,
  { metadata: { namespace = '', name } }: Pod,
  { command, container = '' }: { command: string[]; container?: string },
  signal: AbortSignal,
): Promise<HookResult> {
  let printed: Buffer = Buffer.alloc(0);
  let output: Buffer = Buffer.alloc(0);
  const stderr = streamTo((chunk) => (printed = endOf(printed, chunk)));
  const stdout = streamTo((chunk) => {
    printed = endOf(printed, chunk);
    output = endOf(output, chunk);
  });
  const status = await new Promise<V1Status>((resolve, reject) => {
    // Exec reads a kubeconfig only if it has to open the socket itself.
    const exec = new Exec({} as KubeConfig, socketsOf(connection, signal, reject));
    exec
      .exec(namespace, name, container, command, stdout, stderr, null, false, resolve)
      .catch(reject);
  });
  return resultOf(status, printed.toString(), output.toString());
}

/**
 * The library's own socket cannot be cancelled while it connects, drops the API server's reason for
 * a refusal, and ends the process if a node sends a malformed message.
 */
function socketsOf(
  connection: Connection,
  signal: AbortSignal,
  fail: (error: unknown) => void,
): WebSocketInterface {
  return {
    async connect(path, _onText, onData) {
      const credentials = await connection.credentials();
      signal.throwIfAborted();
      const headers = { ...credentials.headers, 'User-Agent': 'stayput' };
      const socket = new WebSocket(connection.server + path, PROTOCOL, {
        agent: credentials.agent,
        headers,
      });
      const end = (error: unknown): void => {
        fail(error);
        socket.terminate();
      };
      signal.addEventListener('abort', () => end(signal.reason));
      socket.on('error', end);
      socket.on('close', () => fail(new Error('the connection ended before the command did')));
      socket.on('unexpected-response', (_request, response: IncomingMessage) => {
        if (response.statusCode === 401) connection.expire(credentials);
        void refusalIn(response).then(end, end);
      });
      return socket.on('message', (data: Buffer) => {
        try {
          if (!onData?.(data.readUint8(), data.subarray(1))) socket.terminate();
        } catch {
          end(new Error('the node sent a malformed answer'));
        }
      });
    },
  };
}

async function refusalIn(response: IncomingMessage): Promise<Error> {
  const { body } = await readUpTo(response, ANSWER_BYTES);
  return new Error(`${response.statusCode} ${errorMessageOf(body)}`);
}

/** The end of the output is what explains a failure. */
function endOf(before: Buffer, chunk: Buffer): Buffer {
  return Buffer.concat([before, chunk]).subarray(-ANSWER_BYTES);
}

function streamTo(take: (chunk: Buffer) => unknown): Writable {
  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      take(chunk);
      done();
    },
  });
}

function resultOf(
  { status, message = 'no exit code', details }: V1Status,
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

/** The kubelet, containerd and runc each put their own words first, and crowd the cause out. */
function causeIn(message: string): string {
  return message.replace(/^.*unable to start container process: /s, '').slice(-ANSWER_BYTES);
}
