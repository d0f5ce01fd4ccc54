import { fleetId } from '../../core/api/contract.js';
import { fingerprint } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import { type FleetRequest, fleetRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { type Spec, specFingerprint } from '../../core/api/spec.js';
import { lockId } from '../../core/api/target.js';
import { nameProblem } from '../../core/api/temporal-names.js';
import type { Runtime } from '../runtime.js';

export interface CheckedMember {
  /** The workflow ID of its rollout, which is the lock on its workload. */
  id: string;
  /** Counted from 1. */
  wave: number;
  taskQueue: string;
  spec: Spec;
  /** The fingerprint of its spec. */
  request: string;
}

export interface CheckedFleet extends Pick<FleetRequest, 'name' | 'onFailure' | 'reason'> {
  request: string;
  waves: { name?: string; maxConcurrent: number; then?: string }[];
  members: CheckedMember[];
}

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
  const members = fleet.waves.flatMap((wave, index) =>
    wave.members.map(({ taskQueue = run.taskQueue, spec }) => ({
      id: lockId(taskQueue, spec.target),
      wave: index + 1,
      taskQueue,
      spec: { ...spec, reason: spec.reason || reason || `fleet ${name}` },
      request: specFingerprint(spec),
    })),
  );
  const repeated = members.find((member) => members.find((m) => m.id === member.id) !== member);
  if (repeated) throw new Refusal(`${repeated.id} is in the fleet twice. List each workload once.`);
  for (const member of members) {
    // A member is planned under its ID with a suffix.
    const problem = nameProblem(`${member.id}/plan/00000000`);
    if (problem) throw new Refusal(`The workflow ID ${member.id} ${problem}.`);
  }
  const waves = fleet.waves.map(({ name, maxConcurrent = fleet.maxConcurrent, then }) => ({
    name,
    maxConcurrent,
    then,
  }));
  const request = fingerprint({ ...fleet, reason: undefined });
  return { name, onFailure, reason, request, waves, members };
}
