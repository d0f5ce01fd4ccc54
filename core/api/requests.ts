import * as z from 'zod';
import { fingerprint } from './fingerprint.js';
import { LIMITS } from './limits.js';
import { choice, deadline, objectName, target, taskQueueName } from './schema.js';
import { comparableRequest, ignoreWorkloadOptions, specRequest, writtenOptions } from './spec.js';

const pods = z.array(objectName).max(LIMITS.listItems);
/** The claims that the user was shown and agreed to lose. */
const deleteClaims = z.array(objectName).max(LIMITS.pods).default([]);
/** The claims' UIDs by name, so that the consent does not cover a later claim of the same name. */
const uids = z.record(objectName, z.string().min(1).max(128)).optional();

export const inspectRequest = z.strictObject({ target });

export const releaseRequest = z.strictObject({
  target,
  force: z.boolean().default(false),
  takeOver: z.boolean().optional(),
  timeout: deadline.default('10m'),
});

/** The options that a request to replace pods may give. */
export const REPLACE_OPTIONS = {
  maxUnavailable: true,
  minReady: true,
  timeout: true,
  pin: true,
  allowOwned: true,
  drain: true,
  hooks: true,
  leader: true,
  shell: true,
  recipe: true,
  reason: true,
} as const;

export const replaceRequest = writtenOptions.pick(REPLACE_OPTIONS).extend({
  target,
  ignoreWorkloadOptions,
  pods: pods.min(1),
  volumes: choice(['keep', 'fresh']).default('keep'),
  deleteClaims,
  claimUids: uids,
  podUids: uids,
});

export const scaleRequest = z.strictObject({
  target,
  replicas: z.int().min(0).max(LIMITS.pods),
  timeout: deadline.optional(),
  ignoreWorkloadOptions,
  allowOwned: z.boolean().default(false),
  deleteClaims,
  claimUids: uids,
});

export const pinRequest = z.strictObject({
  target,
  policy: choice(['Preferred', 'Required']).default('Preferred'),
});

export const unpinRequest = z.strictObject({ target, pods: pods.default([]) });

const member = z.strictObject({
  taskQueue: taskQueueName.optional().describe("The cluster. Default: the fleet's"),
  spec: specRequest,
});

const wave = z.strictObject({
  name: z.string().max(63).optional(),
  members: z.array(member).min(1),
  maxConcurrent: z.int().positive().optional(),
  then: z
    .union([choice(['pause']), deadline], 'must be pause, or a duration such as 10m')
    .optional()
    .describe('What to wait for before the next wave'),
});

export const fleetRequest = z
  .strictObject({
    name: objectName,
    waves: z.array(wave).min(1).max(LIMITS.steps),
    maxConcurrent: z.int().positive().default(10),
    onFailure: choice(['Pause', 'Rollback']).default('Pause'),
    reason: z.string().max(1024).default(''),
  })
  .refine(({ waves }) => waves.flatMap(({ members }) => members).length <= LIMITS.fleetMembers, {
    path: ['waves'],
    message: `must have at most ${LIMITS.fleetMembers} members in all`,
  });

/** Equal for two requests of the same fleet. */
export function fleetFingerprint(fleet: FleetRequest): string {
  const waves = fleet.waves.map((each) => ({
    ...each,
    members: each.members.map(({ taskQueue, spec }) => ({
      taskQueue,
      spec: comparableRequest(spec),
    })),
  }));
  return fingerprint({ ...fleet, waves, reason: undefined });
}

export type InspectInput = z.input<typeof inspectRequest>;
export type ReleaseInput = z.input<typeof releaseRequest>;
export type ReplaceInput = z.input<typeof replaceRequest>;
export type ScaleInput = z.input<typeof scaleRequest>;
export type ScaleRequest = z.output<typeof scaleRequest>;
export type PinInput = z.input<typeof pinRequest>;
export type UnpinInput = z.input<typeof unpinRequest>;
export type FleetInput = z.input<typeof fleetRequest>;
export type FleetRequest = z.output<typeof fleetRequest>;
