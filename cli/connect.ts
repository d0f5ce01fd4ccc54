import type { Stayput } from '../client/stayput.js';
import type { GlobalFlags } from './flags.js';

/** Imports the client late, so that bad input is refused quickly. Exiting closes the connection. */
export async function connect(flags: GlobalFlags): Promise<Stayput> {
  const { profile, address, taskQueue, codec, workerTimeout } = flags;
  const library = await import('../client/stayput.js');
  return library.connect({ profile, address, taskQueue, codec, workerTimeoutMs: workerTimeout });
}
