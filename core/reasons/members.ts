import { listOf } from '../api/text.js';
import type { Turn } from '../stored/disruption-mark.js';

/** Why a member of a data system may not go down yet. */
export type MemberWait =
  | { kind: 'answers' }
  | { kind: 'oneAtATime' | 'approval' | 'handingOver' | 'stillLeads' | 'noFollower'; pod: string }
  | { kind: 'turn'; pod: string; by: Turn['by'] }
  | { kind: 'scaleIn' | 'missing'; pod: string }
  | { kind: 'unknownRole'; pod: string; why?: string }
  /** `pods` are those that say that they lead. */
  | { kind: 'oneLeader'; shard?: string; pods: string[] }
  | { kind: 'precondition'; pod: string; failure: string };

const WITH_THE_TURN: Record<Turn['by'], string> = {
  eviction: 'is being evicted',
  disruption: 'is handing over or being scaled away',
  rollout: 'is handing over for a rollout',
};

/** Follows "waiting for". */
export function describeMemberWait(reason: MemberWait): string {
  switch (reason.kind) {
    case 'answers':
      return 'the pods to say whether the next may go down';
    case 'oneAtATime':
      return `${reason.pod}, since members go one at a time`;
    case 'turn':
      return `${reason.pod}, which ${WITH_THE_TURN[reason.by]}, since members go one at a time`;
    case 'missing':
      return `${reason.pod} to come back`;
    case 'scaleIn':
      return `the scale-in to remove ${reason.pod}`;
    case 'approval':
      return `advance, before the leader ${reason.pod} hands over`;
    case 'handingOver':
      return `${reason.pod} to hand over`;
    case 'stillLeads':
      return `${reason.pod} to stop leading, after its hand-over`;
    case 'noFollower':
      return `a ready follower that can take over from ${reason.pod}`;
    case 'unknownRole':
      return `${reason.pod} to tell its role${reason.why ? ` (${reason.why})` : ''}`;
    case 'oneLeader': {
      const of = reason.shard === undefined ? '' : ` in shard ${reason.shard}`;
      const now = reason.pods.length > 0 ? `${listOf(reason.pods)} each say` : 'no pod says';
      return `exactly one leader${of}; ${now} that it leads`;
    }
    case 'precondition':
      return `the precondition for ${reason.pod} to go down: ${reason.failure}`;
  }
}
