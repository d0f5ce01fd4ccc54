import { spawn } from 'node:child_process';
import { closeSync, ftruncateSync, openSync, readSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { type AddressInfo, type Server, connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Unreachable } from '../../client/errors.js';
import { forward } from '../../worker/forward.js';
import { built } from '../processes/built.js';
import { freePort } from '../processes/ports.js';
import { isolated } from './isolation.js';
import { Lock, POLL_MS } from './lock.js';
import { listenForOwnUser } from './own-user.js';

/** Ports of this command's own process, which lead to the server. */
export interface Addresses {
  address: string;
  uiUrl: string;
}

/** This command's use of a state folder's Temporal server, which other commands may share. */
export class SharedServer {
  private readonly server: Lock;
  private readonly commands: Lock;
  private readonly drivers: Lock;
  /** The folder of the supervisor's sockets. */
  private sockets = '';
  private readonly listeners: Server[] = [];
  private hasLeft = false;

  constructor(private readonly dir: string) {
    this.server = new Lock(dir, 'server');
    this.commands = new Lock(dir, 'commands');
    this.drivers = new Lock(dir, 'drivers');
  }

  /** Starts the server unless it is running. Resolves with this command's addresses for it. */
  async join(program: string): Promise<Addresses> {
    await takeShared(this.commands);
    this.sockets = await this.startOrFind(program);
    // The UI keeps its port from one command to the next, so that an open page goes on working.
    const portFile = join(this.dir, 'ui-port');
    const lastPort = Number(await readFile(portFile, 'utf8').catch(() => 0));
    const uiPort = await this.listen('ui', await freePort(lastPort)).catch(() =>
      this.listen('ui', 0),
    );
    if (!lastPort) await writeFile(portFile, `${uiPort}`);
    const port = await this.listen('grpc', 0);
    return { address: `127.0.0.1:${port}`, uiUrl: `http://127.0.0.1:${uiPort}` };
  }

  /** Ask this only while this command itself does not drive. */
  hasOtherDriver(): boolean {
    return !this.drivers.isFree('exclusive');
  }

  drive(): Promise<void> {
    return takeShared(this.drivers);
  }

  /** Rejects, with the reason, if the server ends before this command has left. */
  async watch(): Promise<void> {
    for (; !this.hasLeft; await sleep(POLL_MS, null, { ref: false })) {
      if (this.server.isDeleted()) {
        throw new Unreachable(
          `The history in ${this.dir} has been deleted, so this command cannot go on.`,
        );
      }
      if (this.server.isFree('shared') || this.announcedSockets() !== this.sockets) {
        throw new Unreachable(
          `Temporal has stopped. Its log is ${join(this.dir, 'temporal.log')}.`,
        );
      }
    }
  }

  /** If no other command uses the server, this returns once it has ended. */
  async leave(): Promise<{ hasOtherDriver: boolean }> {
    this.hasLeft = true;
    for (const listener of this.listeners) listener.close();
    this.drivers.release();
    const hasOtherDriver = this.hasOtherDriver();
    this.commands.release();
    // Commands share this lock. If it cannot even be shared, the supervisor has it and is ending.
    const isUsed = (): boolean =>
      !this.commands.isFree('exclusive') && this.commands.isFree('shared');
    while (!this.server.isFree('shared') && !isUsed()) await sleep(POLL_MS);
    for (const lock of [this.server, this.commands, this.drivers]) lock.close();
    return { hasOtherDriver };
  }

  private async startOrFind(program: string): Promise<string> {
    const log = join(this.dir, 'supervisor.log');
    for (let hasStarted = false; ; await sleep(POLL_MS)) {
      if (!this.server.isFree('shared')) {
        const sockets = this.announcedSockets();
        if (sockets) return sockets;
      } else if (hasStarted) {
        const why = (await readFile(log, 'utf8').catch(() => '')).trim() || 'it ended at once';
        throw new Unreachable(`Cannot start Temporal on the history in ${this.dir}: ${why}`);
      } else hasStarted = startSupervisor(this.dir, program, log);
    }
  }

  /** Empty until Temporal answers. */
  private announcedSockets(): string {
    const buffer = Buffer.alloc(4096);
    return buffer.toString('utf8', 0, readSync(this.server.fd, buffer, { position: 0 })).trim();
  }

  private async listen(service: 'grpc' | 'ui', port: number): Promise<number> {
    const path = join(this.sockets, service);
    const listener = await listenForOwnUser(port, (client) => forward(client, connect(path)));
    this.listeners.push(listener);
    return (listener.address() as AddressInfo).port;
  }
}

async function takeShared(lock: Lock): Promise<void> {
  while (!lock.tryTake('shared')) await sleep(POLL_MS);
}

/** False if another command has just started one. */
function startSupervisor(dir: string, temporal: string, logFile: string): boolean {
  const lock = new Lock(dir, 'server');
  const isFirst = lock.tryTake('exclusive');
  if (isFirst) {
    // A supervisor that was killed has left the path of its sockets there.
    ftruncateSync(lock.fd);
    const log = openSync(logFile, 'w');
    const script = built('local/temporal/supervisor.js');
    const { program, args, env } = isolated(process.execPath, [script, dir, temporal]);
    spawn(program, args, {
      // Ctrl-C of this command must not end the server for another.
      detached: true,
      stdio: ['ignore', 'ignore', log, lock.fd],
      // Node would first read every extra certificate, and the supervisor uses no TLS.
      env: { ...env, NODE_EXTRA_CA_CERTS: undefined },
    }).unref();
    closeSync(log);
  }
  lock.close();
  return isFirst;
}
