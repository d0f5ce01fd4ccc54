import type { Difference } from '../api/contract.js';
import type { Draft } from '../hold/draft.js';
import type { ImmutableFields } from '../volumes/immutable-fields.js';
import type { ResolvedChange } from './request.js';

/** A change of immutable fields, made by replacing the StatefulSet object around its pods. */
export interface ObjectReplacement {
  summary: string;
  diff: Difference[];
  warnings: string[];
  /** Which claims the API server would not let grow, and why. */
  cannotGrow?: string;
  /** The new values. */
  shape: ImmutableFields;
  /** Signs the snapshot of the old object. */
  signingKey: string;
}

/** Everything that a rollout would do. `plan` shows it, and `rollout` does it. */
export interface Proposal extends Draft {
  resolved: ResolvedChange;
  replacement?: ObjectReplacement;
  recordsPins: boolean;
  warnings: string[];
  /** Why the rollout must not start, although it can be planned. */
  refusal?: string;
  /** The workload is as it should be, and so is every pod. */
  done: boolean;
}
