import { KEYS } from '../api/keys.js';
import { specAdapterFor } from '../holders/index.js';
import type { Adapter } from '../kinds/adapter.js';
import type { ObservedWorkload, Workload } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { DesiredState } from '../progress/desired-state.js';
import type { Tampering } from '../reasons/failure.js';
import type { Hold } from '../stored/hold.js';
import { readHold } from '../stored/read-hold.js';

/** What someone else did to a workload that this run should be holding, and is not. */
export function whyNotHeld(observed: ObservedWorkload, { holder }: DesiredState): Tampering {
  if (holder.kind === 'guard' && !observed.guard) return { kind: 'guardLifted' };
  const { value: stored, damage } = readHold(observed);
  if (damage) return { kind: 'holdDamaged', damage };
  return { kind: stored ? 'holdLifted' : 'holdRemoved' };
}

/** What someone else did to a workload that is still held, if anything. */
export function tamperingOf(
  workload: Workload,
  hold: Hold,
  rollout: string,
): Tampering | undefined {
  if (hold.rollout !== rollout) return { kind: 'holdReplaced' };
  if (templateKey(workload.spec.template) !== hold.template) return { kind: 'templateChanged' };
  return undefined;
}

/** The path of the field that was changed. Its field manager tells who did it. */
export function tamperedField({ kind }: Tampering, adapter: Adapter): string[] {
  switch (kind) {
    case 'holdDamaged':
    case 'holdRemoved':
    case 'holdReplaced':
    case 'guardLifted':
      return ['metadata', 'annotations', KEYS.hold];
    case 'holdLifted':
      return ['spec', specAdapterFor(adapter.kind).lock.field];
    case 'templateChanged':
      return ['spec', 'template'];
  }
}
