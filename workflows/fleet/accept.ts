import {
  TimeoutFailure,
  executeChild,
  isCancellation,
  rootCause,
  upsertMemo,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Plan, Workflows } from '../../core/api/contract.js';
import type { CheckedMember } from '../../core/api/fleet-members.js';
import { type FleetStatus, blankStatus } from '../../core/api/status.js';
import { nameOf } from '../../core/api/target.js';
import { idUnder } from '../../core/api/temporal-names.js';
import { listOf, plainText } from '../../core/api/text.js';
import { pendingMember } from '../../core/progress/fleet-member.js';
import type { SavedFleet } from '../../core/progress/saved-fleet.js';
import { BRIEFLY, activity } from '../activities.js';
import { failWith, orRefuse } from '../ending.js';
import { recordStatus } from '../reporting.js';
import { PLANNING } from './status.js';

const TIME_TO_PLAN = '1m';
const PLANS_AT_ONCE = 20;

type Planned = Pick<Plan, 'message' | 'refused'> & { total: number };

/** Checks the request and plans every member. Nothing is touched unless all can be rolled out. */
export async function accept(input: unknown): Promise<SavedFleet> {
  const { workflowId, taskQueue } = workflowInfo();
  recordStatus(PLANNING);
  const fleet = await orRefuse(() =>
    activity('Check the request', BRIEFLY).checkFleet(input, { workflowId, taskQueue }),
  );
  upsertMemo({ request: fleet.request, reason: plainText(fleet.reason) });
  const plans = await planMembers(fleet.members);
  const members = fleet.members.map((member) => {
    const { message = 'Not planned', refused, total } = plans.get(member.id) ?? {};
    const { status } = pendingMember(member, refused ?? message, total);
    return { status: refused ? { ...status, phase: 'Refused' as const } : status };
  });
  const refusals = [...plans].flatMap(([id, { refused }]) => (refused ? `${id}: ${refused}` : []));
  if (refusals.length === 0) return { fleet, members, wave: 1, paused: false, notes: [] };
  const refusal: FleetStatus = {
    ...blankStatus('Refused', `No member was touched. ${listOf(refusals, 3, ' ')}`),
    members: members.map(({ status }) => status),
  };
  return failWith(refusal);
}

/** Plans the members, each on its own cluster. After a refusal no further plan is begun. */
async function planMembers(members: CheckedMember[]): Promise<Map<string, Planned>> {
  const plans = new Map<string, Planned>();
  const queue = [...members];
  const work = async (): Promise<void> => {
    for (let member = queue.shift(); member; member = queue.shift()) {
      const plan = await planMember(member);
      plans.set(member.id, plan);
      if (plan.refused) queue.length = 0;
    }
  };
  await Promise.all(Array.from({ length: PLANS_AT_ONCE }, work));
  return plans;
}

async function planMember({ id, taskQueue, spec }: CheckedMember): Promise<Planned> {
  try {
    const { message, refused, pods } = await executeChild<Workflows['plan']>('plan', {
      workflowId: idUnder(id, `plan/${uuid4().slice(0, 8)}`),
      taskQueue,
      args: [spec],
      workflowExecutionTimeout: TIME_TO_PLAN,
      memo: { target: spec.target },
      staticSummary: `plan ${nameOf(spec.target)}`,
    });
    return { message, refused, total: pods.length };
  } catch (error) {
    if (isCancellation(error)) throw error;
    const refused =
      (error as Error).cause instanceof TimeoutFailure
        ? `No worker on task queue ${taskQueue} planned it within ${TIME_TO_PLAN}.`
        : (rootCause(error) ?? 'It could not be planned.');
    return { message: refused, refused, total: 0 };
  }
}
