import { once } from 'node:events';
import { type Server, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type WebSocket, WebSocketServer } from 'ws';
import { execInPod } from '../../../activities/hooks/exec.js';
import { requestFromPod } from '../../../activities/hooks/http.js';
import { options } from '../../../core/api/spec.js';
import type { Pod } from '../../../core/objects/objects.js';
import { Kube } from '../../../kube/client.js';
import { writeKubeconfigFor } from '../../harness/kubeconfig.js';
import { folder } from '../kube/rig.js';

const pod = {
  metadata: { namespace: 'shop', name: 'cache-0' },
  spec: { containers: [{ name: 'app' }] },
  status: { podIP: '127.0.0.1' },
} as Pod;
const never = new AbortController().signal;

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

describe('an exec hook', () => {
  async function execAgainst(server: Server, signal = never) {
    await listen(server);
    const kubeconfig = join((await folder()).dir, 'config');
    await writeKubeconfigFor(server, kubeconfig);
    const kube = new Kube({ kubeconfig });
    onTestFinished(() => kube.close());
    return execInPod(kube, pod, { command: ['sh', '-c', 'a & b'], container: 'app' }, signal);
  }
  function node(serve: (socket: WebSocket, url: string) => void): Server {
    const server = createServer();
    new WebSocketServer({ server }).on('connection', (socket, { url }) => serve(socket, url!));
    return server;
  }
  const frame = (channel: number, data: string) => Buffer.from(String.fromCharCode(channel) + data);

  test('gets the output, and the exit code from a status of any length', async () => {
    const details = { causes: [{ reason: 'ExitCode', message: '1' }] };
    const server = node((socket, url) => {
      socket.send(frame(1, new URL(url, 'http://node').searchParams.getAll('command').join('|')));
      socket.send(frame(2, ' no'));
      socket.send(frame(3, JSON.stringify({ message: 'é'.repeat(500_000), details })));
    });
    const result = await execAgainst(server);
    expect(result).toEqual({ passed: false, denied: true, text: 'exit 1 sh|-c|a & b no' });
  });

  test.for([
    [frame(3, '{"status":'), 'malformed'],
    [frame(9, 'what'), 'malformed'],
    [Buffer.alloc(0), 'malformed'],
    [frame(1, 'half'), 'the connection ended before the command did'],
  ] as const)('fails if the last message is %s', async ([message, why]) => {
    const server = node((socket) => socket.send(message, () => socket.close()));
    await expect(execAgainst(server)).rejects.toThrow(why);
  });

  test("gives the API server's reason for a refusal", async () => {
    const server = createServer((_, reply) => reply.writeHead(403).end('{"message":"no right"}'));
    await expect(execAgainst(server)).rejects.toThrow('403 no right');
  });

  test.for(['connects', 'runs'])('hangs up if it is cancelled while it %s', async (when) => {
    const cancel = new AbortController();
    const server =
      when === 'runs'
        ? node((socket) => socket.on('pong', () => cancel.abort()).ping())
        : createServer(() => cancel.abort());
    const hungUp = once(server, 'connection').then(([socket]) => once(socket, 'close'));
    await expect(execAgainst(server, cancel.signal)).rejects.toThrow('aborted');
    await hungUp;
  });
});

describe('an http hook', () => {
  async function call(server: Server, fields: object) {
    const hook = { http: { port: await listen(server), ...fields } };
    const { http } = options.parse({ hooks: { afterReady: [hook] } }).hooks.afterReady[0]!;
    return requestFromPod(pod, [], http!, never);
  }

  test.for([
    { method: 'GET', path: '/a/?b=c%20d&e' },
    { method: 'GET', path: '//other.test/a', body: 'é' },
    { method: 'GET', path: '/100%' },
    { method: 'POST', path: '/' },
    { method: 'DELETE', path: '/', body: '{}' },
  ])('sends %j as it is', async (sent) => {
    const echo = createServer(async (request, reply) => {
      const body = (await text(request)) || undefined;
      reply.end(JSON.stringify({ method: request.method, path: request.url, body }));
    });
    expect(JSON.parse((await call(echo, sent)).output!)).toEqual(sent);
  });

  test('asks for no compression', async () => {
    const server = createServer(({ headers }, reply) => reply.end(headers['accept-encoding']));
    expect((await call(server, {})).output).toBe('');
  });

  test('follows no redirect, and reads only the start of an endless answer', async () => {
    const server = createServer((_, reply) => {
      reply.writeHead(302, { location: '/' }).write('a'.repeat(5000));
    });
    expect(await call(server, {})).toMatchObject({
      denied: true,
      text: `302 ${'a'.repeat(2048)}…`,
    });
  });
});
