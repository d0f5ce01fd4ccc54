// Runs one state folder's Temporal server for as long as any command uses it.
// Arguments: the folder and the program. File descriptor 3 is the folder's `server` lock, already
// taken. The supervisor writes into it where its sockets are. Standard error says why it failed.
import { once } from 'node:events';
import { existsSync, ftruncateSync, writeSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { forward } from '../../worker/forward.js';
import { Processes } from '../processes/processes.js';
import { type TemporalServer, startTemporal } from './dev-server.js';
import { Lock, POLL_MS } from './lock.js';

const SERVER_LOCK = 3;
/** A socket's whole path may have 103 bytes on macOS, and Node cuts a longer one short. */
const LONGEST_TMPDIR = 83;

const [dir = '', program = ''] = process.argv.slice(2);
await supervise().catch((error: Error) => console.error(error.message));
process.exit();

async function supervise(): Promise<void> {
  const commands = new Lock(dir, 'commands');
  const sockets = await makeSocketFolder();
  const processes = new Processes(dir, { remove: sockets });
  try {
    const { address, uiUrl = '', ended } = await start(processes);
    await expose(join(sockets, 'grpc'), new URL(`http://${address}`));
    await expose(join(sockets, 'ui'), new URL(uiUrl));
    writeSync(SERVER_LOCK, `${sockets}\n`);
    await Promise.race([untilUnused(commands), ended?.()]);
  } finally {
    ftruncateSync(SERVER_LOCK);
    await processes.stop();
  }
}

/** Only this user can enter it. The state folder's path would be too long for a socket. */
async function makeSocketFolder(): Promise<string> {
  if (Buffer.byteLength(tmpdir()) > LONGEST_TMPDIR) {
    throw new Error(`${tmpdir()} is too long a path for a socket. Set TMPDIR to a shorter one.`);
  }
  return mkdtemp(join(tmpdir(), 'stayput-'));
}

async function start(processes: Processes): Promise<TemporalServer> {
  const database = join(dir, 'temporal.db');
  const unfinished = `${database}.unfinished`;
  // Temporal makes its tables only in a new file, so one that it left half made would never open.
  if (!existsSync(database) || existsSync(unfinished)) {
    await writeFile(unfinished, '');
    for (const suffix of ['', '-wal', '-shm']) await rm(database + suffix, { force: true });
  }
  await rm(join(dir, 'temporal.log'), { force: true });
  const server = await startTemporal(dir, program, processes, { durable: true });
  await rm(unfinished, { force: true });
  return server;
}

async function expose(path: string, { hostname: host, port }: URL): Promise<void> {
  const server = createServer((client) => forward(client, connect({ host, port: Number(port) })));
  await once(server.listen(path), 'listening');
}

/** This process then keeps the lock, so that a new command waits until it has ended. */
async function untilUnused(commands: Lock): Promise<void> {
  while (!commands.isDeleted() && !commands.tryTake('exclusive')) await sleep(POLL_MS);
}
