import type { EndPhase } from '../../core/api/status.js';
import { commandLineName } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import type { State } from './state.js';

/** The last message of a run. `done` says why it never came to move a pod. */
export function finalMessage(state: State, phase: EndPhase, done: string | undefined): string {
  const { course, kept, saved, ledger } = state;
  const { updated, inPlace, recreated } = ledger.counts(false);
  const progress = `${updated} of ${saved.total} updated`;
  const release = `stayput release ${commandLineName(kept.target)}`;
  const held = saved.held ? `; it stays held until the next rollout, or: ${release}` : '';
  const remains = state.reshaping
    ? `; the StatefulSet object was being replaced and may be missing. Restore it with: ${release}`
    : `${saved.reshaped ? `; the StatefulSet keeps ${saved.reshaped}, which no rollback undoes` : ''}${held}`;
  if (phase === 'Superseded')
    return `superseded${done === undefined ? ` with ${progress}` : `; ${done}`}${remains}`;
  if (phase === 'RolledBack')
    return `${done ?? (kept.rollingBack ? 'rolled back' : 'stopped')} (${course.abort})${remains}`;
  if (done !== undefined) return done;
  if (kept.purpose.kind === 'release')
    return saved.held ? held.slice(2) : 'handed back to its own controller';
  if (kept.purpose.kind === 'replace') return `${recreated} replaced`;
  const skipped = ledger.names('Skipped');
  const left = skipped.length > 0 ? `; skipped ${listOf(skipped)}` : '';
  return `${progress}: ${inPlace} in place, ${recreated} recreated${left}${held}`;
}
