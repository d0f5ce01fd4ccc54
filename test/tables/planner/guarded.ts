import { KEYS } from '../../../core/api/keys.js';
import type { Kind } from '../../../core/api/target.js';
import { formatHold } from '../../../core/stored/hold-annotation.js';
import {
  type ClusterOptions,
  type DesiredOptions,
  OLD,
  OWN_STRATEGY,
  clusterOf,
  holdOf,
  metadataOf,
} from './builders.js';
import { planOn } from './outcome.js';

export const holder = { kind: 'guard', writesSpec: false } as const;

/** The workload keeps its own strategy, and its hold is on the Role. */
export function guardedOf(kind: Kind, changes: ClusterOptions = {}) {
  const field = kind === 'Deployment' ? 'strategy' : 'updateStrategy';
  const spec = { paused: undefined, [field]: OWN_STRATEGY[kind], ...changes.spec };
  const cluster = clusterOf(kind, { ...changes, spec, hold: null });
  const hold = {
    ...holdOf(kind, changes.old ?? OLD, changes.new),
    holder,
    ...(changes.hold as object),
  };
  const metadata = metadataOf('guard', 'app', { annotations: { [KEYS.hold]: formatHold(hold) } });
  const guard = { metadata, rules: [{ verbs: ['guard', 'hold'] }] };
  return { ...cluster, guard };
}

export const planGuarded = (
  kind: Kind,
  cluster: ClusterOptions = {},
  desired: DesiredOptions = {},
) => planOn(guardedOf(kind, cluster), { holder, ...desired });
