import pLimit from 'p-limit';
import type { FleetPlan, Plan, PlanOrRefusal } from '../core/api/contract.js';
import { membersOf, wavesOf } from '../core/api/fleet-members.js';
import { Refusal } from '../core/api/refusal.js';
import { type FleetInput, fleetRequest } from '../core/api/requests.js';
import { parse } from '../core/api/schema.js';
import { type SpecInput, type SpecRequest, parseRequest } from '../core/api/spec.js';
import { describeMissing } from '../core/api/target.js';
import { runShortWorkflow } from './short-workflow.js';
import { Temporal } from './temporal.js';

const PLANS_AT_ONCE = 5;

export async function plan(temporal: Temporal, input: SpecInput): Promise<Plan> {
  return withOwnRefusal(await runShortWorkflow(temporal, 'plan', parseRequest(input)));
}

/** A managed workload's plan is of the rollout that a worker would start, and so is its refusal. */
export function withOwnRefusal(planned: Plan): Plan {
  return planned.watched ? { ...planned, refused: planned.watched.refused } : planned;
}

export async function planAll(temporal: Temporal, inputs: SpecInput[]): Promise<PlanOrRefusal[]> {
  return planEach(inputs, (spec) => plan(temporal, spec));
}

export function planEach(
  inputs: SpecInput[],
  planOne: (spec: SpecRequest) => Promise<Plan>,
): Promise<PlanOrRefusal[]> {
  return inTurns(inputs.map(parseRequest), (spec) => orRefusal(spec, planOne(spec)));
}

export async function planFleet(temporal: Temporal, input: FleetInput): Promise<FleetPlan> {
  const fleet = parse(fleetRequest, input, 'fleet');
  const planned = await inTurns(
    membersOf(fleet, temporal.taskQueue),
    async ({ wave, taskQueue, spec }) => {
      const cluster = new Temporal(temporal.client, taskQueue, temporal.workerTimeoutMs);
      // A fleet starts its members as a command does, so `watched.refused` does not apply to them.
      const result = await orRefusal(spec, runShortWorkflow(cluster, 'plan', spec));
      return { wave, member: { ...result, taskQueue } };
    },
  );
  const waves = wavesOf(fleet).map((settings, index) => ({
    ...settings,
    members: planned.filter(({ wave }) => wave === index + 1).map(({ member }) => member),
  }));
  return { name: fleet.name, waves };
}

/** One refused workload, such as one that a release adds, must not hide the plans of the others. */
async function orRefusal({ target }: SpecRequest, planned: Promise<Plan>): Promise<PlanOrRefusal> {
  try {
    return await planned;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const isMissing = error.message === describeMissing(target);
    return { target, refused: error.message, ...(isMissing && { missing: true }) };
  }
}

async function inTurns<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(PLANS_AT_ONCE);
  return Promise.all(items.map((item) => limit(work, item))).finally(limit.clearQueue);
}
