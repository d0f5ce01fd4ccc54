/*
 * Temporal's development server has no TLS and no users, and whoever reaches one of its ports acts
 * with the rights of the command's worker. So it runs in a network namespace of its own, and the only
 * way in is a pair of ports that admit this user's connections alone.
 */
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { delimiter } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { Refusal } from '../core/api/refusal.js';
import { built } from './processes/built.js';
import { freePort } from './processes/ports.js';
import { IS_SINGLE_USER, listenForOwnUser } from './own-user.js';

/** Which of Temporal's ports a connection is for. It is sent together with the socket. */
export type Service = 'grpc' | 'ui';
/** The one message of the process that runs Temporal. */
export interface Started {
  error?: string;
}

/** A new network namespace has its loopback interface down. */
const ISOLATED = ['-Urn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

/** `ip` is often in a folder that only root has on the PATH. */
const ENV = { ...process.env, PATH: [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter) };

export class PrivateTemporal {
  /** Resolves with what the process has printed, or with why it could not start. */
  readonly ended: Promise<string>;
  private readonly child: ChildProcess;

  constructor(dir: string, program: string) {
    const args = [built('local/temporal-process.js'), dir, program];
    const child = spawn(
      IS_SINGLE_USER ? process.execPath : 'unshare',
      IS_SINGLE_USER ? args : [...ISOLATED, process.execPath, ...args],
      { env: ENV, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] },
    );
    this.child = child;
    this.ended = Promise.all([
      text(child.stderr as NodeJS.ReadableStream),
      once(child, 'exit'),
    ]).then(
      ([printed]) => printed.trim(),
      (error: Error) => error.message,
    );
  }

  /** Resolves once Temporal answers. `uiPort` is used if it is free. */
  async open(uiPort: number): Promise<{ address: string; uiUrl: string }> {
    const { error } = await Promise.race([
      once(this.child, 'message').then(([message]) => message as Started),
      this.ended.then((why) => ({ error: why || 'it ended at once' })),
    ]);
    if (error) throw new Error(error);
    const address = await this.forward('grpc', 0);
    return { address, uiUrl: `http://${await this.forward('ui', await freePort(uiPort))}` };
  }

  async stop(): Promise<void> {
    if (this.child.connected) this.child.disconnect();
    await this.ended;
  }

  /** A socket stays in the network namespace that it was opened in, whichever process has it. */
  private async forward(service: Service, port: number): Promise<string> {
    const listener = await listenForOwnUser(port, (socket) =>
      this.child.send(service, socket, (error) => error && socket.destroy()),
    );
    return `127.0.0.1:${(listener.address() as AddressInfo).port}`;
  }
}

/** For a command, before it starts anything. Refuses if the machine has no network namespaces for it. */
export async function requireIsolation(): Promise<void> {
  if (IS_SINGLE_USER) return;
  await promisify(execFile)('unshare', [...ISOLATED, 'true'], { env: ENV }).catch(
    ({ stderr, message }: Error & { stderr: string }) => {
      throw new Refusal(
        `--local keeps this machine's other users out of its Temporal with Linux's unshare and ip, which failed (${stderr.trim() || message}). ` +
          'If nobody else runs programs here, as on a laptop or in a CI job, set STAYPUT_SINGLE_USER=true.',
      );
    },
  );
}
