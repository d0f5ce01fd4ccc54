import { Context } from '../../core/context.js';
import { decide } from '../../core/decide.js';
import type { Goal } from '../../core/goal.js';
import type { Hold } from '../../core/hold.js';
import type { DisruptionBudget, Template } from '../../core/objects.js';
import { keyOf } from '../../core/template.js';
import type { World } from '../../core/world.js';
import type { Tracker } from '../cluster/tracker.js';
import type { Scene, Snapshot } from '../kinds/adapter.js';
import { adapterFor } from '../kinds/index.js';
import type { PodState } from '../pins/state.js';
import { peersOf } from './group.js';

/** Puts together what the watches show, and decides. `budgets`: fresher than the watch's. */
export function sceneOf(
  tracker: Tracker,
  snapshot: Snapshot,
  goal: Goal,
  hold: Hold | undefined,
  budgets: DisruptionBudget[] = tracker.budgets.values(),
): Scene {
  const adapter = adapterFor(goal.target.kind);
  const { spec } = snapshot.workload;
  const template = hold?.podsOnly && hold.rollingBack ? hold.good : spec.template;
  const key = keyOf(template);
  const known: Template[] = [
    ...adapter.versions(snapshot).map((version) => version.template),
    ...Object.values(hold?.replicaSets?.templates ?? {}),
    ...(hold ? [hold.good] : []),
    spec.template,
  ];
  const pins =
    goal.pin === 'Required' ? tracker.also<PodState>('persistentpodstates', goal.target.name) : [];
  const world: World = {
    ...adapter.layout(snapshot, { key, hold, vacated: goal.vacated }),
    now: Date.now(),
    hold,
    target: { key, template, admitted: hold?.admitted ?? {} },
    templates: new Map(known.map((each) => [keyOf(each), each])),
    injectorLabels: hold?.injectorLabels ?? [],
    minReadySeconds: spec.minReadySeconds ?? 0,
    server: tracker.server.facts,
    nodes: snapshot.nodes,
    budgets,
    seen: (pod) => tracker.seenOf(pod),
    pins: pins[0]?.status?.pods ?? {},
    acted: tracker.acted,
    peers: peersOf(tracker, goal),
  };
  const context = new Context(world, goal);
  return { snapshot, context, survey: decide(context) };
}
