import { Refusal } from './refusal.js';
import type { FleetRequest } from './requests.js';
import { type SpecRequest, requestFingerprint } from './spec.js';
import { lockId } from './target.js';

export interface CheckedMember {
  /** The workflow ID of its rollout, which is the lock on its workload. */
  id: string;
  /** Counted from 1. */
  wave: number;
  taskQueue: string;
  spec: SpecRequest;
  /** The fingerprint of its spec. */
  request: string;
}

export interface CheckedWave {
  name?: string;
  maxConcurrent: number;
  then?: string;
}

export interface CheckedFleet extends Pick<FleetRequest, 'name' | 'onFailure' | 'reason'> {
  /** The fingerprint of the request. */
  request: string;
  waves: CheckedWave[];
  members: CheckedMember[];
}

/** Every wave with its defaults, and without its members. */
export function wavesOf(fleet: FleetRequest): CheckedWave[] {
  return fleet.waves.map(({ name, maxConcurrent = fleet.maxConcurrent, then }) => ({
    name,
    maxConcurrent,
    then,
  }));
}

/** Every member with its defaults. Refuses a fleet that lists a workload twice. */
export function membersOf(
  { name, reason, waves }: FleetRequest,
  ownQueue: string,
): CheckedMember[] {
  const members = waves.flatMap((wave, index) =>
    wave.members.map(({ taskQueue = ownQueue, spec }) => ({
      id: lockId(taskQueue, spec.target),
      wave: index + 1,
      taskQueue,
      spec: { ...spec, reason: spec.reason || reason || `fleet ${name}` },
      request: requestFingerprint(spec),
    })),
  );
  const repeated = members.find((member) => members.find((m) => m.id === member.id) !== member);
  if (repeated) throw new Refusal(`${repeated.id} is in the fleet twice. List each workload once.`);
  return members;
}
