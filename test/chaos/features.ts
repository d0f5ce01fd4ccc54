import { KEYS } from '../../core/api/keys.js';
import type { Entry } from '../../sandbox/index.js';
import { wasSurgeRaised } from '../harness/observer/budget.js';
import type { Expectations } from '../harness/observer/evidence.js';
import { stopsOf } from '../harness/observer/no-worse.js';
import type { Context } from './context.js';
import type { Feature } from './summary.js';

/** The features that left a trace in the cluster, whatever the scenario asked for. */
export function featuresIn(context: Context, expected: Expectations): Feature[] {
  const { stage, scenario, cluster, workload, writes } = context;
  const evidence = workload.evidence();
  const journal = workload.journal();
  const has = (test: (entry: Entry) => boolean) => journal.some(test);
  const called = evidence.entries.some(({ uid }) => stage.hooks.called.has(uid));
  const stops = stopsOf(evidence, expected);
  const seen: Partial<Record<Feature, boolean>> = {
    'http hook': scenario.hook === 'http' && called,
    'activity hook': scenario.hook === 'activity' && called,
    'exec hook': has(({ type }) => type === 'exec'),
    'readiness gate closed': has(({ type, open }) => type === 'gate' && !open),
    "command's own guard": context.scenario.ownGuard && context.writes.heldAt > 0,
    'pre-pull':
      scenario.prePull &&
      cluster.journal.entries.some(({ type, labels }) => type === 'pull' && !labels.app),
    'pinned pod': evidence.pods.some(({ metadata }) => metadata.annotations?.[KEYS.pinnedTo]),
    'resize in place': has(({ type }) => type === 'resized'),
    'resize that fell back to recreation':
      scenario.infeasible && writes.interference.removedByStayput.size > 0,
    'fresh volumes': evidence.deletedClaims.length > 0,
    'StatefulSet object replaced':
      scenario.immutable && evidence.workload.metadata.uid !== evidence.before.metadata.uid,
    'maxSurge raised by one': wasSurgeRaised(evidence),
    'pod stopped by its own controller': stops.length > 0,
    'controller acted beside a pod in flight, over both limits': stops.some(
      ({ down, allowed }) => down > allowed,
    ),
  };
  return (Object.keys(seen) as Feature[]).filter((feature) => seen[feature]);
}
