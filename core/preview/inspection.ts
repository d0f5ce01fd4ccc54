import type { Inspection } from '../api/contract.js';
import { options } from '../api/spec.js';
import { type PodStatus, blankStatus } from '../api/status.js';
import { type Target, commandLineName } from '../api/target.js';
import { rolloutName } from '../guard/objects.js';
import { activeHold } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import { imagesOf } from '../objects/template.js';
import { readManaged } from '../options/managed.js';
import { initialDesiredState } from '../planner/initial-state.js';
import { type PlannerOutput, planPods } from '../planner/plan-pods.js';
import { PlannerInput } from '../planner/planner-input.js';
import { slotStatusOf } from '../planner/pod-status.js';
import { podStatusesOf } from '../progress/status-delta.js';
import { handledOf } from '../stored/handled.js';
import { rejectsTemplate } from '../stored/hold.js';
import { describeWanted } from '../volumes/wanted.js';
import { lateGuardNotes } from './late-guard.js';

export function podsIn({ input, slotStates }: PlannerOutput): PodStatus[] {
  return podStatusesOf(slotStates.map((slotState) => slotStatusOf(input, slotState)));
}

/** How far the workload's pods are from its present template. */
export function inspectionOf(target: Target, cluster: ClusterState, rollout: string): Inspection {
  const { workload } = cluster;
  const hold = activeHold(target.kind, cluster);
  const start = hold?.start ?? {
    id: rollout,
    since: Number.MAX_SAFE_INTEGER,
    olderPods: [],
  };
  const desired = initialDesiredState(cluster, {
    target,
    purpose: { kind: 'rollout' },
    options: options.parse({}),
    rollout,
    start,
  });
  const plan = planPods(
    new PlannerInput(cluster, desired, hold && { ...hold, rollingBack: false }),
  );
  const wanted = readManaged(cluster) && describeWanted(workload);
  const upToDate = plan.decision.kind === 'reached' && !wanted;
  const pods = podsIn(plan);
  const total = plan.input.layout.size;
  const states = plan.slotStates.map((each) => slotStatusOf(plan.input, each).state);
  // A Deployment that surges has more pods than replicas for a while.
  const updated = Math.min(states.filter((state) => state === 'Updated').length, total);
  const down = plan.slotStates.filter((each) => each.down).length;
  const unready = down > 0 ? `, ${down} not ready` : '';
  const message = `${updated} of ${total} run the present template${unready}${wanted ? `, without ${wanted}` : ''}; no rollout is running`;
  const managed = readManaged(cluster);
  const handled = handledOf(workload);
  const rejected =
    hold?.holder.kind === 'guard'
      ? rejectsTemplate(hold) && hold.template === desired.template
      : handled?.rejected && handled.template === desired.template;
  const unguarded = managed?.holder === 'guard' && !cluster.guard;
  const seeWhy = `It is not guarded, so its own controller updates it. See: kubectl describe stay ${rolloutName(target)} -n ${target.namespace}`;
  const retry = `Its template was rolled back, and is not tried again until it changes, or: stayput rollout ${commandLineName(target)}`;
  const revisions = adapterFor(target.kind)
    .revisions(cluster)
    .sort((a, b) => a.number - b.number);
  return {
    target,
    template: desired.template,
    held: hold !== undefined,
    upToDate,
    watched: managed !== undefined,
    problem: managed?.problem ?? (rejected ? retry : unguarded ? seeWhy : undefined),
    onTemplate: plan.input.layout.slots
      .filter(({ pod, runs }) => pod && runs === desired.template)
      .map(({ name }) => name),
    status: {
      ...blankStatus(upToDate ? 'Succeeded' : 'Waiting', message),
      total,
      updated,
      pods,
      notes: lateGuardNotes(target.kind, cluster),
      held: hold !== undefined,
    },
    revisions: revisions.map(({ number, createdAt, template, key }) => ({
      revision: number,
      createdAt,
      images: imagesOf(template),
      template: key,
      current: key === desired.template,
    })),
  };
}
