// Runs Temporal, and joins to its ports the connections that the parent process passes in. It ends
// with its parent or with Temporal. Arguments: the state folder and the program.
import { type Socket, connect } from 'node:net';
import { Processes } from './processes/processes.js';
import { startTemporal } from './temporal/dev-server.js';
import type { Service, Started } from './private-temporal.js';

const [dir = '', program = ''] = process.argv.slice(2);
const processes = new Processes(dir);
const stop = (): void => void processes.stop().then(() => process.exit(0));
const tell = (message: Started): unknown => process.send?.(message);
if (!process.connected) stop();
process.once('disconnect', stop);

try {
  const {
    address,
    uiUrl = '',
    ended,
  } = await startTemporal(dir, program, processes, { durable: true });
  const urls: Record<Service, URL> = { grpc: new URL(`http://${address}`), ui: new URL(uiUrl) };
  process.on('message', (service, socket) =>
    join(socket as Socket | undefined, urls[service as Service]),
  );
  void ended?.().then(stop);
  tell({});
} catch (error) {
  tell({ error: (error as Error).message });
}

/** `client` is undefined if it has hung up on the way here. */
function join(client: Socket | undefined, { hostname: host, port }: URL): void {
  if (!client) return;
  const temporal = connect({ host, port: Number(port), noDelay: true });
  const close = (): void => void [client, temporal].forEach((each) => each.destroy());
  for (const socket of [client, temporal]) socket.on('error', close);
  client.setNoDelay().pipe(temporal).pipe(client);
}
