import type { Decision } from '../../core/goal.js';
import { type Handled, type Hold, NO_WRITER } from '../../core/hold.js';
import { KEYS } from '../../core/keys.js';
import { some } from '../../core/words.js';
import type { Scene, Task } from '../kinds/adapter.js';
import { type Edit, conditional, holdAnnotation } from '../kinds/edit.js';
import { adapterFor, pathOf, strategyAfterHold } from '../kinds/index.js';

/** The next write toward an ordinary workload, once every pod that can be is updated. */
export function handBack(scene: Scene, hold: Hold): Task | Decision {
  const { snapshot, context } = scene;
  const { target, purpose } = context.goal;
  const adapter = adapterFor(target.kind);
  const strategy = strategyAfterHold(target.kind, snapshot.workload, hold);
  const write = (summary: string, edit: Edit): Task => {
    const body = conditional(snapshot.workload, edit);
    return { name: 'handBack', summary, method: 'PATCH', path: pathOf(target), body };
  };

  const left = adapter
    .wouldReplace(snapshot, context.world.slots, strategy)
    .map(({ name }) => name);
  if (left.length > 0 && !(purpose.kind === 'release' && purpose.force)) {
    const annotations = holdAnnotation({ ...hold, writer: NO_WRITER });
    const stay = write(`Stay held: its own strategy would replace ${some(left)}`, { annotations });
    return adapter.park?.(scene, hold) ?? stay;
  }
  const before = left.length > 0 ? undefined : adapter.beforeHandBack(scene, hold);
  if (before) return 'wait' in before ? { kind: 'wait', why: before.wait, blocked: true } : before;
  const watched = snapshot.workload.metadata.annotations?.[KEYS.watch] !== undefined;
  const handled: Handled = { template: hold.template, rejected: hold.podsOnly && hold.rollingBack };
  return write('Give the workload back to its own controller', {
    spec: hold.podsOnly ? {} : adapter.lift(strategy),
    annotations: {
      ...holdAnnotation(undefined),
      ...(watched && { [KEYS.handled]: JSON.stringify(handled) }),
    },
  });
}
