import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Runtime } from '../activities/runtime.js';
import { Temporal } from '../client/temporal.js';

/** What a worker gives to the controllers from its start, whether or not Temporal is up. */
export interface ClusterContext {
  runtime: Runtime;
  taskQueue: string;
  log: Logger;
}

/** What it gives to them once it has connected to Temporal. */
export interface ControllerContext extends ClusterContext {
  client: Client;
}

/** `Temporal` asks for this, but uses it only for calls that controllers do not make. */
const WORKER_TIMEOUT_MS = 5000;

export function temporalOf({ client, taskQueue }: ControllerContext): Temporal {
  return new Temporal(client, taskQueue, WORKER_TIMEOUT_MS);
}
