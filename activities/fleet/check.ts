import { fleetId } from '../../core/api/contract.js';
import { type CheckedFleet, membersOf, wavesOf } from '../../core/api/fleet-members.js';
import { Refusal } from '../../core/api/refusal.js';
import { fleetFingerprint, fleetRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import type { Runtime } from '../runtime.js';

/** Checks and defaults the request, which workflow code cannot: it does not load the schemas. */
export async function checkFleet(
  _runtime: Runtime,
  input: unknown,
  run: { workflowId: string; taskQueue: string },
): Promise<CheckedFleet> {
  const fleet = parse(fleetRequest, input, 'fleet');
  const { name, onFailure, reason } = fleet;
  const id = fleetId(run.taskQueue, name);
  if (run.workflowId !== id) {
    throw new Refusal(`The workflow ID of this fleet must be ${id}, not ${run.workflowId}.`);
  }
  const members = membersOf(fleet, run.taskQueue);
  const waves = wavesOf(fleet);
  const request = fleetFingerprint(fleet);
  return { name, onFailure, reason, request, waves, members };
}
