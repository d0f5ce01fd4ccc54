import { listOf } from '../api/text.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { pathOf, strategyAfterHold } from '../kinds/index.js';
import { type ObjectEdit, conditionalPatch, holdAnnotation } from '../kinds/object-edit.js';
import type { Decision } from '../progress/reconcile-result.js';
import { type Handled, type Hold, NO_WRITER } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import type { PlannerOutput } from './plan-pods.js';

/** The next write toward an ordinary workload, once every pod that can be is updated. */
export function handBack(plan: PlannerOutput, hold: Hold): ApiRequest | Decision {
  const { input } = plan;
  const { cluster, adapter, policy } = input;
  const { target } = input.desired;
  const strategy = strategyAfterHold(target.kind, cluster.workload, hold);
  const write = (summary: string, edit: ObjectEdit): ApiRequest => {
    const body = conditionalPatch(cluster.workload, edit);
    return { name: 'handBack', summary, method: 'PATCH', path: pathOf(target), body };
  };

  const left = adapter.wouldReplace(cluster, input.layout.slots, strategy).map(({ name }) => name);
  if (left.length > 0 && !policy.forcesHandBack) {
    const annotations = holdAnnotation({ ...hold, writer: NO_WRITER });
    const stay = write(`Stay held: its own strategy would replace ${listOf(left)}`, {
      annotations,
    });
    return adapter.park?.(plan, hold) ?? stay;
  }
  const before = left.length > 0 ? undefined : adapter.beforeHandBack(plan, hold);
  if (before) return 'wait' in before ? { kind: 'wait', why: before.wait, blocked: true } : before;
  const watched = cluster.workload.metadata.annotations?.[KEYS.watch] !== undefined;
  const handled: Handled = { template: hold.template, rejected: hold.podsOnly && hold.rollingBack };
  return write('Give the workload back to its own controller', {
    spec: hold.podsOnly ? {} : adapter.lift(strategy),
    annotations: {
      ...holdAnnotation(undefined),
      ...(watched && { [KEYS.handled]: JSON.stringify(handled) }),
    },
  });
}
