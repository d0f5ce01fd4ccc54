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

const [dir = '', program = ''] = process.argv.slice(2);
const processes = new Processes(dir);
// Not in the state folder, since a socket's path may have only about 100 bytes.
const sockets = await mkdtemp(join(tmpdir(), 'stayput-'));
try {
  const commands = new Lock(dir, 'commands');
  const { address, uiUrl = '', ended } = await start();
  await expose('grpc', new URL(`http://${address}`));
  await expose('ui', new URL(uiUrl));
  writeSync(SERVER_LOCK, `${sockets}\n`);
  await Promise.race([untilUnused(commands), ended?.()]);
} catch (error) {
  console.error((error as Error).message);
} finally {
  ftruncateSync(SERVER_LOCK);
  await processes.stop();
  await rm(sockets, { recursive: true, force: true });
  process.exit();
}

async function start(): Promise<TemporalServer> {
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

async function expose(name: string, { hostname: host, port }: URL): Promise<void> {
  const server = createServer((client) => forward(client, connect({ host, port: Number(port) })));
  await once(server.listen(join(sockets, name)), 'listening');
}

/** This process then keeps the lock, so that a new command waits until it has ended. */
async function untilUnused(commands: Lock): Promise<void> {
  while (!commands.isDeleted() && !commands.tryTake('exclusive')) await sleep(POLL_MS);
}
