import type { Inspection } from '../../core/api/contract.js';
import { inspectRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { options } from '../../core/api/spec.js';
import { type PodStatus, blankStatus } from '../../core/api/status.js';
import { commandLineName } from '../../core/api/target.js';
import { readWatched } from '../../core/api/watched.js';
import { activeHold, adapterFor } from '../../core/kinds/index.js';
import { imagesOf } from '../../core/kube/template.js';
import { type PlannerOutput, planPods } from '../../core/planner/plan-pods.js';
import { PlannerInput } from '../../core/planner/planner-input.js';
import { slotStatusOf } from '../../core/planner/pod-status.js';
import { podStatusesOf } from '../../core/progress/status-delta.js';
import { handledOf } from '../../core/stored/hold.js';
import type { Runtime } from '../runtime.js';
import { type Caller, desiredStateOf, withFreshState } from './request-context.js';

export function podsIn({ input, slotStates }: PlannerOutput): PodStatus[] {
  return podStatusesOf(slotStates.map((slotState) => slotStatusOf(input, slotState)));
}

export async function inspectWorkload(
  runtime: Runtime,
  given: unknown,
  caller: Caller,
): Promise<Inspection> {
  const { target } = parse(inspectRequest, given, 'request');
  return withFreshState(runtime, target, async (cluster) => {
    const { workload } = cluster;
    const hold = activeHold(target.kind, workload);
    const lineage = hold?.lineage ?? {
      id: caller.rollout,
      since: Number.MAX_SAFE_INTEGER,
      elders: [],
    };
    const desired = desiredStateOf(
      target,
      { kind: 'rollout' },
      options.parse({}),
      cluster,
      caller,
      lineage,
    );
    const plan = planPods(
      new PlannerInput(cluster, desired, hold && { ...hold, rollingBack: false }),
    );
    const upToDate = plan.decision.kind === 'reached';
    const pods = podsIn(plan);
    const total = plan.input.layout.size;
    const updated = plan.slotStates.filter(
      (each) => slotStatusOf(plan.input, each).state === 'Updated',
    ).length;
    const down = plan.slotStates.filter((each) => each.down).length;
    const unready = down > 0 ? `, ${down} not ready` : '';
    const message = `${updated} of ${total} run the present template${unready}; no rollout is running`;
    const watched = readWatched(workload);
    const handled = handledOf(workload);
    const rejected = handled?.rejected && handled.template === desired.template;
    const retry = `Its template was rolled back, and is not tried again until it changes, or: stayput rollout ${commandLineName(target)}`;
    const revisions = adapterFor(target.kind)
      .versions(cluster)
      .sort((a, b) => a.number - b.number);
    return {
      ...{
        target,
        template: desired.template,
        held: hold !== undefined,
        upToDate,
        watched: watched !== undefined,
      },
      problem: watched?.problem ?? (rejected ? retry : undefined),
      onTemplate: plan.input.layout.slots
        .filter(({ pod, runs }) => pod && runs === desired.template)
        .map(({ name }) => name),
      status: {
        ...blankStatus(upToDate ? 'Succeeded' : 'Waiting', message),
        total,
        updated,
        pods,
        held: hold !== undefined,
      },
      revisions: revisions.map(({ number, createdAt, template, key }) => ({
        ...{ revision: number, createdAt, images: imagesOf(template) },
        ...{ template: key, current: key === desired.template },
      })),
    };
  });
}
