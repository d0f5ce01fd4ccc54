import type { Socket } from 'node:net';

/** Joins two connections. If either fails, both are closed. */
export function forward(client: Socket, server: Socket): void {
  const close = (): void => void [client, server].forEach((each) => each.destroy());
  for (const socket of [client, server]) socket.setNoDelay().on('error', close);
  client.pipe(server).pipe(client);
}
