import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { WebSocketServer } from 'ws';
import type { SimulatorSettings } from './cluster.js';
import { simulateCommand } from './commands.js';
import type { Outcome } from './programs/process.js';
import type { Simulator } from './simulator.js';

const PROTOCOL = 'v4.channel.k8s.io';
const channels = { stdout: 1, stderr: 2, status: 3 };
/** Go's limit. The whole command is in the URL. */
const maxHeaderSize = 1 << 20;

/** The kubelets' endpoints for logs and exec. Only a real program's container runs the command. */
export function execServer(simulator: Simulator, settings: SimulatorSettings): https.Server {
  const identity = { cert: readFileSync(settings.certificate), key: readFileSync(settings.key) };
  const refusal = `Simulated nodes serve only logs, and exec over WebSocket protocol ${PROTOCOL}.`;
  const server = https.createServer({ ...identity, maxHeaderSize }, (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'https://127.0.0.1');
    const [, verb, namespace = '', pod = '', container = ''] = pathname.split('/');
    if (verb !== 'containerLogs') return void response.writeHead(501).end(refusal);
    const { current, previous } = simulator.pod(namespace, pod)?.runtime ?? {};
    const latest = current?.get(container);
    const run = searchParams.has('previous') && !latest?.exit ? previous?.get(container) : latest;
    if (run) response.end(run.log);
    else response.writeHead(400).end(`container "${container}" in pod "${pod}" has no log`);
  });
  const sockets = new WebSocketServer({ noServer: true, handleProtocols: () => PROTOCOL });

  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => socket.destroy());
    const refuse = (status: string, body: string): void =>
      void socket.end(
        `HTTP/1.1 ${status}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
      );
    const url = new URL(request.url ?? '', 'https://127.0.0.1');
    const [, verb, namespace = '', pod = '', container = ''] = url.pathname.split('/');
    if (verb !== 'exec' || !request.headers['sec-websocket-protocol']?.includes(PROTOCOL)) {
      return refuse('501 Not Implemented', refusal);
    }
    const simulated = simulator.pod(namespace, pod);
    const run = simulated?.knobs.dead ? undefined : simulated?.runtime.running(container);
    if (!simulated || !run) {
      return refuse('500 Internal Server Error', `container not found ("${container}")`);
    }

    sockets.handleUpgrade(request, socket, head, async (client) => {
      const command = url.searchParams.getAll('command');
      run.record('exec', { command });
      const send = (channel: number, text: string): void =>
        client.send(Buffer.concat([Buffer.of(channel), Buffer.from(text)]));
      client.on('error', () => client.terminate());
      // An empty message tells the client that the streams are open.
      if (url.searchParams.has('output')) send(channels.stdout, '');
      else send(url.searchParams.has('error') ? channels.stderr : channels.status, '');
      const { execIdle } = simulated.knobs;
      const cut = execIdle > 0 ? setTimeout(() => client.terminate(), execIdle) : undefined;
      const outcome = await (run.program?.exec(command) ??
        simulateCommand(simulator, simulated, run, command));
      clearTimeout(cut);
      const { stdout, stderr } = outcome;
      if (stdout && url.searchParams.has('output')) send(channels.stdout, stdout);
      if (stderr && url.searchParams.has('error')) send(channels.stderr, stderr);
      send(channels.status, JSON.stringify(statusOf(command, outcome)));
      client.close(1000);
    });
  });
  return server;
}

/** As containerd's streaming server words it, with the whole command in the message. */
function statusOf(command: string[], { started, code }: Outcome): object {
  if (!started) {
    const cause = `OCI runtime exec failed: exec failed: unable to start container process: exec: "${command[0]}": executable file not found in $PATH`;
    return {
      status: 'Failure',
      message: `Internal error occurred: error executing command in container: failed to exec in container: failed to start exec "${randomBytes(32).toString('hex')}": ${cause}`,
      reason: 'InternalError',
      code: 500,
    };
  }
  if (code === 0) return { status: 'Success' };
  return {
    status: 'Failure',
    message: `command terminated with non-zero exit code: error executing command [${command.join(' ')}], exit code ${code}`,
    reason: 'NonZeroExitCode',
    details: { causes: [{ reason: 'ExitCode', message: `${code}` }] },
  };
}
