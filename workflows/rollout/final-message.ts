import type { EndPhase, Status } from '../../core/api/status.js';
import { type Target, commandLineName } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import type { Purpose } from '../../core/progress/purpose.js';
import type { WorkloadFacts } from './workload-state.js';

export interface Outcome extends WorkloadFacts, Pick<Status, 'updated' | 'inPlace' | 'recreated'> {
  type: Purpose['kind'];
  target: Target;
  phase: EndPhase;
  skipped: string[];
  /** Why the run had no pod to move, if so. */
  nothingToDo?: string;
  abort?: string;
  isRollingBack: boolean;
}

/** The last message of a run. */
export function finalMessage(outcome: Outcome): string {
  const { type, phase, nothingToDo, held, updated, total, inPlace, recreated, skipped } = outcome;
  const progress = `${updated} of ${total} updated`;
  if (phase === 'Superseded') {
    const how = nothingToDo === undefined ? ` with ${progress}` : `; ${nothingToDo}`;
    return `superseded${how}${whatRemains(outcome)}`;
  }
  if (phase === 'RolledBack') {
    const what = nothingToDo ?? (outcome.isRollingBack ? 'rolled back' : 'stopped');
    const config = outcome.isRollingBack && outcome.configNote ? `; ${outcome.configNote}` : '';
    return `${what} (${outcome.abort})${config}${whatRemains(outcome)}`;
  }
  if (nothingToDo !== undefined) return nothingToDo;
  if (type === 'release') return held ? whyHeld(outcome) : 'handed back to its own controller';
  if (type === 'replace') return `${recreated} replaced`;
  const left = skipped.length > 0 ? `; skipped ${listOf(skipped)}` : '';
  const stillHeld = held ? `; ${whyHeld(outcome)}` : '';
  return `${progress}: ${inPlace} in place, ${recreated} recreated${left}${stillHeld}`;
}

function whatRemains(outcome: Outcome): string {
  const { isBeingReplaced, replacedFields, held, target } = outcome;
  if (isBeingReplaced) {
    return `; the StatefulSet object was being replaced and may be missing. Restore it with: stayput release ${commandLineName(target)}`;
  }
  const replaced = replacedFields
    ? `; the StatefulSet keeps ${replacedFields}, which no rollback undoes`
    : '';
  return `${replaced}${held ? `; ${whyHeld(outcome)}` : ''}`;
}

function whyHeld({ lastHold, isRollingBack, target }: Outcome): string {
  const holder = lastHold?.holder;
  return holder?.kind === 'guard' && !holder.writesSpec && isRollingBack
    ? 'the workload still has the template that failed, so revert or correct that at its source'
    : `it stays held until the next rollout, or: stayput release ${commandLineName(target)}`;
}
