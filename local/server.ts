import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Unreachable } from '../client/errors.js';
import { built } from './processes/built.js';
import { findProgram } from './programs/find.js';
import { TEMPORAL } from './temporal/program.js';
import { reachHolder } from './lock.js';
import { type Answer, type Request, messagesOf, send } from './messages.js';

const POLL_MS = 20;
/** A supervisor that loses the lock to another ends too, so one early end proves nothing. */
const MOST_STARTS = 5;

type Joined = { server: LocalServer } & Answer;

/** This command's use of a state folder's Temporal server, which other commands may share. */
export class LocalServer {
  private readonly answers: AsyncGenerator<Answer, undefined>;
  /** Also resolves if the supervisor is killed. */
  readonly closed: Promise<unknown>;

  private constructor(private readonly socket: Socket) {
    this.answers = messagesOf<Answer>(socket);
    this.closed = new Promise((resolve) => socket.once('close', resolve));
  }

  /** Starts the server unless it is running. `joined` resolves once it answers. */
  static async start(
    dir: string,
    drives: boolean,
    onProgress: (message: string) => void,
  ): Promise<{ joined: Promise<Joined> }> {
    const temporal = await findProgram('temporal', TEMPORAL, { onProgress });
    const start = (): ChildProcess => startSupervisor(dir, temporal);
    return { joined: LocalServer.join(dir, drives, start) };
  }

  private static async join(
    dir: string,
    drives: boolean,
    start: () => ChildProcess,
  ): Promise<Joined> {
    // It ends at once if another holds the lock.
    let supervisor = start();
    try {
      for (let starts = 0; ; await sleep(POLL_MS)) {
        const socket = await reachHolder(dir);
        const server = socket && new LocalServer(socket);
        const answer = await server?.ask({ kind: 'join', drives });
        if (answer?.error) {
          socket?.destroy();
          throw new Unreachable(`Cannot start Temporal on the history in ${dir}: ${answer.error}`);
        }
        if (server && answer) return { server, ...answer };
        if (supervisor.exitCode === null && supervisor.signalCode === null) continue;
        if (++starts > MOST_STARTS) throw new Unreachable(`Cannot start Temporal in ${dir}.`);
        supervisor = start();
      }
    } finally {
      supervisor.stdin?.end();
    }
  }

  /** Undefined if the supervisor has ended. */
  async ask(request: Request): Promise<Answer | undefined> {
    if (this.socket.destroyed) return undefined;
    send(this.socket, request);
    return (await this.answers.next()).value;
  }

  /** If no other command uses the server, this returns once it has ended. */
  async leave(): Promise<Answer | undefined> {
    const answer = await this.ask({ kind: 'leave' });
    await this.closed;
    return answer;
  }
}

function startSupervisor(dir: string, temporal: string): ChildProcess {
  // Detached, so that Ctrl-C of this command does not end it for another.
  const supervisor = spawn(process.execPath, [built('local/supervisor.js'), dir, temporal], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    // Node would read every extra certificate first, and neither it nor its helper uses TLS.
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined },
  });
  supervisor.stdin.on('error', () => undefined);
  return supervisor;
}
