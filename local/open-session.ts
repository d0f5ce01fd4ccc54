import type { Kube } from '../kube/client.js';
import { findProgram } from './programs/find.js';
import type { Session, SessionOptions } from './session.js';
import { openStateFolder } from './state-folder.js';
import { requireIsolation } from './temporal/isolation.js';
import { TEMPORAL } from './temporal/program.js';
import { SharedServer } from './temporal/shared-server.js';

export interface Listeners {
  onProgress: (message: string) => void;
  /** The server or its folder has gone. The session cannot be used or closed any more. */
  onLost: (why: Error) => void;
}

/** Starts or joins the workload's Temporal server, and connects to it. */
export async function openSession(
  kube: Kube,
  options: SessionOptions,
  { onProgress, onLost }: Listeners,
): Promise<Session> {
  await requireIsolation();
  // Nothing is fetched or stored for a cluster that does not answer.
  if (options.intent !== 'browse') await kube.get('/version', { retry: false });
  const folder = await openStateFolder(kube.connection, options.target);
  const program = await findProgram('temporal', TEMPORAL, { onProgress });
  const server = new SharedServer(folder.dir);
  if (options.intent === 'drive') await server.drive();
  // Temporal's SDK takes as long to load as the server to start, so they do it side by side.
  const [addresses, { Session }] = await Promise.all([
    server.join(program),
    import('./session.js'),
  ]);
  server.watch().catch(onLost);
  const session = new Session(kube, folder, server, addresses, options);
  try {
    await session.start();
    return session;
  } catch (error) {
    await session.close();
    throw error;
  }
}
