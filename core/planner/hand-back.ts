import type { ApiRequest } from '../kinds/adapter.js';
import { pathOf, strategyAfterHold } from '../kinds/index.js';
import { type ObjectEdit, conditionalPatch, holdAnnotation } from '../kinds/object-edit.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import { type Handled, type Hold, NO_WRITER } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import type { PlannerDecision } from './decision.js';
import type { PlannerOutput } from './plan-pods.js';

/** The next step in giving the workload back to its controller, once no pod is left to update. */
export function handBack(plan: PlannerOutput, hold: Hold): ApiRequest | PlannerDecision {
  const { input } = plan;
  const { cluster, adapter, policy } = input;
  const { target } = input.desired;
  const strategy = strategyAfterHold(target.kind, cluster.workload, hold);
  const request = (write: WorkloadWrite, edit: ObjectEdit): ApiRequest => {
    const body = conditionalPatch(cluster.workload, edit);
    return { name: 'handBack', write, method: 'PATCH', path: pathOf(target), body };
  };

  const left = adapter.wouldReplace(cluster, input.layout.slots, strategy).map(({ name }) => name);
  if (left.length > 0 && !policy.forcesHandBack) {
    const annotations = holdAnnotation({ ...hold, writer: NO_WRITER });
    return adapter.park?.(plan, hold) ?? request({ kind: 'stayHeld', pods: left }, { annotations });
  }
  const before = left.length > 0 ? undefined : adapter.beforeHandBack(plan, hold);
  if (before) {
    return 'wait' in before ? { kind: 'wait', reason: before.wait, blocked: true } : before;
  }
  const watched = cluster.workload.metadata.annotations?.[KEYS.watch] !== undefined;
  const handled: Handled = { template: hold.template, rejected: hold.podsOnly && hold.rollingBack };
  return request(
    { kind: 'handBack' },
    {
      spec: hold.podsOnly ? {} : adapter.lift(strategy),
      annotations: {
        ...holdAnnotation(undefined),
        ...(watched && { [KEYS.handled]: JSON.stringify(handled) }),
      },
    },
  );
}
