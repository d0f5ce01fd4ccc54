import type { EndPhase } from '../../core/api/status.js';
import { commandLineName } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import type { RolloutState } from './state.js';

/** The last message of a run. `nothingToDo` says why it had no pod to move, if so. */
export function finalMessage(
  state: RolloutState,
  phase: EndPhase,
  nothingToDo: string | undefined,
): string {
  const { updated, inPlace, recreated } = state.pods.counts(false);
  const progress = `${updated} of ${state.total} updated`;
  const release = `stayput release ${commandLineName(state.target)}`;
  const holder = state.lastHold?.holder;
  const awaitsRevert = holder?.kind === 'guard' && !holder.writesSpec && state.isRollingBack;
  const stillHeld = awaitsRevert
    ? 'the workload still has the template that failed, so revert or correct that at its source'
    : `it stays held until the next rollout, or: ${release}`;
  const held = state.isHeld ? `; ${stillHeld}` : '';
  const replaced = state.replacedFields
    ? `; the StatefulSet keeps ${state.replacedFields}, which no rollback undoes`
    : '';
  const remains = state.isReplacingObject
    ? `; the StatefulSet object was being replaced and may be missing. Restore it with: ${release}`
    : `${replaced}${held}`;

  if (phase === 'Superseded') {
    const how = nothingToDo === undefined ? ` with ${progress}` : `; ${nothingToDo}`;
    return `superseded${how}${remains}`;
  }
  if (phase === 'RolledBack') {
    const what = nothingToDo ?? (state.isRollingBack ? 'rolled back' : 'stopped');
    return `${what} (${state.stepState.abort})${remains}`;
  }
  if (nothingToDo !== undefined) return nothingToDo;
  const { updatesPods, podsToReplace } = state.policy;
  if (!updatesPods) return state.isHeld ? stillHeld : 'handed back to its own controller';
  if (podsToReplace) return `${recreated} replaced`;
  const skipped = state.pods.names('Skipped');
  const left = skipped.length > 0 ? `; skipped ${listOf(skipped)}` : '';
  return `${progress}: ${inPlace} in place, ${recreated} recreated${left}${held}`;
}
