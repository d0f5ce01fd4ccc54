import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { type Server, type Socket, createServer } from 'node:net';

/** The user says that nobody else runs programs on this machine, so nobody has to be kept out. */
export function isSingleUser(): boolean {
  return process.env.STAYPUT_SINGLE_USER === 'true';
}

/** 127.0.0.1 as the kernel's tables print it, for an IPv4 socket and for an IPv6 one. */
const LOOPBACK = { tcp: '0100007F', tcp6: '0000000000000000FFFF00000100007F' };
const ESTABLISHED = '01';
/** The kernel prints a table in pieces, so one reading can miss a row while sockets come and go. */
const READINGS = 3;

/** Listens on loopback, and drops every connection that another user of the machine has opened. */
export async function listenForOwnUser(
  port: number,
  serve: (socket: Socket) => unknown,
): Promise<Server> {
  const server = createServer({ pauseOnConnect: true }, async (socket) => {
    socket.on('error', () => undefined);
    if (isSingleUser() || (await ownerOfPeer(socket)) === process.geteuid?.()) serve(socket);
    else socket.destroy();
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server;
}

async function ownerOfPeer(socket: Socket): Promise<number | undefined> {
  const { remoteAddress, remotePort = 0, localPort = 0 } = socket;
  if (remoteAddress !== '127.0.0.1') return undefined;
  for (let reading = 0; reading < READINGS; reading++) {
    for (const [table, address] of Object.entries(LOOPBACK)) {
      // A kernel without IPv6 has no tcp6.
      const rows = await readFile(`/proc/net/${table}`, 'utf8').catch(() => '');
      const owner = ownerIn(rows, endpoint(address, remotePort), endpoint(address, localPort));
      if (owner !== undefined) return owner;
    }
  }
  return undefined;
}

function endpoint(address: string, port: number): string {
  return `${address}:${port.toString(16).toUpperCase().padStart(4, '0')}`;
}

/** The UID of the socket from `local` to `remote`, if it is open: a closed one shows root's UID. */
function ownerIn(table: string, local: string, remote: string): number | undefined {
  const [, , , , , , , uid] =
    table
      .split('\n')
      .map((line) => line.trim().split(/\s+/))
      .find(([, from, to, state]) => from === local && to === remote && state === ESTABLISHED) ??
    [];
  return uid === undefined ? undefined : Number(uid);
}
