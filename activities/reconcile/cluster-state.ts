import type { ClusterState, Scene } from '../../core/kinds/adapter.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { DisruptionBudget, Template } from '../../core/kube/objects.js';
import { templateKey } from '../../core/kube/template.js';
import type { World } from '../../core/planner/cluster-state.js';
import { peersOf } from '../../core/planner/group.js';
import { planPods } from '../../core/planner/plan-pods.js';
import { PlannerInput } from '../../core/planner/planner-input.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { Hold } from '../../core/stored/hold.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import type { PersistentPodState } from '../pins/state.js';

/** Puts together what the watches show, and decides. `budgets`: fresher than the watch's. */
export function sceneOf(
  informer: WorkloadInformer,
  cluster: ClusterState,
  desired: DesiredState,
  hold: Hold | undefined,
  budgets: DisruptionBudget[] = informer.budgets.values(),
): Scene {
  const adapter = adapterFor(desired.target.kind);
  const { spec } = cluster.workload;
  const template = hold?.podsOnly && hold.rollingBack ? hold.good : spec.template;
  const key = templateKey(template);
  const known: Template[] = [
    ...adapter.versions(cluster).map((version) => version.template),
    ...Object.values(hold?.replicaSets?.templates ?? {}),
    ...(hold ? [hold.good] : []),
    spec.template,
  ];
  const pins =
    desired.pin === 'Required'
      ? informer.also<PersistentPodState>('persistentpodstates', desired.target.name)
      : [];
  const world: World = {
    ...adapter.layout(cluster, { key, hold, vacated: desired.vacated }),
    now: Date.now(),
    hold,
    target: { key, template, admitted: hold?.admitted ?? {} },
    templates: new Map(known.map((each) => [templateKey(each), each])),
    injectorLabels: hold?.injectorLabels ?? [],
    minReadySeconds: spec.minReadySeconds ?? 0,
    server: informer.server.facts,
    nodes: cluster.nodes,
    budgets,
    seen: (pod) => informer.observationOf(pod),
    pins: pins[0]?.status?.pods ?? {},
    acted: informer.acted,
    peers: peersOf(informer, desired),
  };
  const context = new PlannerInput(world, desired);
  return { cluster, context, podPlan: planPods(context) };
}
