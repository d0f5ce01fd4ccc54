import { listOf } from '../api/text.js';
import { describeOpening } from '../api/windows.js';
import { budgetsFor } from '../kinds/disruption-budgets.js';
import type { Template } from '../objects/objects.js';
import { hasReadyCondition } from '../objects/pod.js';
import { allContainers, containerNamed, isSidecar } from '../objects/template.js';
import { allowedBy, maxUnavailableOf, whyDown } from '../planner/budget.js';
import { losesRequests } from '../planner/drain.js';
import { isNamedBy } from '../planner/order.js';
import type { PlannerInput } from '../planner/planner-input.js';
import type { OutdatedSlot, SlotState } from '../planner/slot-state.js';
import { describeDifference } from '../reasons/change.js';
import { describeTrafficRisk } from '../reasons/method.js';
import { type DownPod, describeDownPods, describeWait } from '../reasons/wait.js';
import { disrupts } from '../update/method.js';
import { templateChangesOf } from '../update/template-changes.js';
import { outdatedOf } from './planned-steps.js';
import { restartWarnings, versionWarnings } from './restart-warnings.js';

interface Facts {
  input: PlannerInput;
  slotStates: SlotState[];
  disrupted: OutdatedSlot[];
  restarted: OutdatedSlot[];
  recreated: OutdatedSlot[];
  deletionWatchers: string[];
}

type Warner = (facts: Facts) => (string | false | undefined)[];

const downtime: Warner = ({ input, disrupted }) => {
  const { size, surges } = input.layout;
  const { target } = input;
  const probed = target.template.spec?.containers.some((c) => c.readinessProbe ?? c.startupProbe);
  if (disrupted.length === 0) return [];
  return [
    (!surges || input.stopsAllFirst) &&
      maxUnavailableOf(input) >= size &&
      'Downtime: every pod may be down at once.',
    !probed &&
      input.minReady === 0 &&
      'No container has a readiness probe, so a pod counts as ready as soon as it starts. Consider minReady.',
  ];
};

const traffic: Warner = ({ input, restarted, deletionWatchers }) => [
  input.hold?.drainObstacle &&
    restarted.some(({ slot: { pod } }) => pod && losesRequests(input, pod)) &&
    `Pods get requests while they restart, since ${describeTrafficRisk({ kind: input.hold.drainObstacle })}.`,
  restarted.length > 0 &&
    deletionWatchers.length > 0 &&
    `The webhook ${listOf(deletionWatchers)} watches pod deletions, and will see none for pods updated in place.`,
];

const volumes: Warner = ({ input, recreated }) => {
  const from = input.templates.get(recreated[0]?.slot.runs ?? '');
  const lost = (from?.spec?.volumes ?? []).filter((volume) => volume.emptyDir ?? volume.ephemeral);
  return [
    lost.length > 0 &&
      `A recreated pod loses what is in its emptyDir and ephemeral volumes: ${lost.map(({ name }) => name).join(', ')}.`,
  ];
};

const budgets: Warner = ({ input, disrupted }) => {
  const budgetsOver = ({ slot }: OutdatedSlot): ReturnType<typeof budgetsFor> =>
    slot.pod ? budgetsFor(input.cluster.budgets, slot.pod) : [];
  const spent = [...new Set(disrupted.flatMap(budgetsOver))].filter(
    (budget) => allowedBy(budget) === 0,
  );
  if (input.stopsAllFirst) return [];
  return spent.map((budget) =>
    input.budgets.includes(budget)
      ? `PodDisruptionBudget ${budget.metadata.name} allows no disruption now, so the rollout would wait for it.`
      : `PodDisruptionBudget ${budget.metadata.name} allows no disruption even with every pod ready. A rolling update ignores it, so this one goes past it, one pod at a time.`,
  );
};

const brokenAlready: Warner = ({ input, slotStates }) => {
  const down = slotStates.filter(
    ({ slot }) => slot.leaving ?? (slot.pod && !hasReadyCondition(slot.pod)),
  );
  const causes: DownPod[] = [
    ...down.map((slotState) => ({ pod: slotState.slot.name, problem: whyDown(input, slotState) })),
    ...input.layout.departing.map(({ metadata }): DownPod => ({
      pod: metadata.name,
      problem: { kind: 'terminating' },
    })),
  ];
  return [
    causes.length > 0 && `Before any change: ${describeDownPods(causes).replace(/\.$/, '')}.`,
  ];
};

const initContainers: Warner = ({ input, disrupted }) => {
  const { templates, target } = input;
  const from = templates.get(disrupted[0]?.slot.runs ?? '')?.spec;
  const dropped = (from?.containers ?? []).filter(
    ({ name, image }) => containerNamed(target.template.spec, name)?.image !== image,
  );
  return (target.template.spec?.initContainers ?? []).map(
    (init) =>
      !isSidecar(init) &&
      dropped.some(({ image }) => image === init.image) &&
      `The init container ${init.name} is left on the old image ${init.image}.`,
  );
};

const names: Warner = ({ input, slotStates }) => {
  const { order, skip, skipInit, keepEmptyDirs = [] } = input.desired.options;
  const unmatched = [...skip, ...order.first, ...order.last].filter(
    (entry) => !slotStates.some(({ slot }) => isNamedBy(entry, slot)),
  );
  const absent = (list: string[]): string[] =>
    list.filter(
      (name) =>
        !containerNamed(input.target.template.spec, name) &&
        !Object.hasOwn(input.target.admitted, name),
    );
  const onUnreadyNodes = slotStates.filter(
    ({ state, slot }) =>
      state === 'outdated' &&
      !input.givesUpDeadNodes &&
      input.cluster.nodes.get(slot.node ?? '')?.ready === false,
  );
  return [
    unmatched.length > 0 && `In skip or order, ${listOf(unmatched)} matches no pod or node now.`,
    ...Object.entries({ skipInit, keepEmptyDirs }).map(
      ([option, list]) =>
        absent(list).length > 0 && `In ${option}, ${listOf(absent(list))} is no container.`,
    ),
    onUnreadyNodes.length > 0 &&
      `Node ${listOf(onUnreadyNodes.map(({ slot }) => slot.node ?? ''))} is not ready. To go on without it, list it in skip.`,
  ];
};

const rollback: Warner = ({ input, slotStates }) => {
  const { hold, target, injectorLabels, desired, layout } = input;
  if (
    !hold ||
    !input.onlyMovesPods ||
    layout.scalesReplicaSets ||
    (input.webhookChoosesTemplate && hold.hasWebhook) ||
    outdatedOf(slotStates).length === 0
  ) {
    return [];
  }
  const changes = templateChangesOf(target.template, hold.good, {
    ...desired.options,
    injectorLabels,
  });
  const [blocker] = changes.blockers;
  return [
    blocker &&
      `A rollback would stall: it needs recreation (${describeDifference(blocker.change)}), and only pods are written. Revert at the source instead.`,
  ];
};

const webhook: Warner = ({ input, slotStates }) => [
  input.webhookChoosesTemplate &&
    input.hold?.hasWebhook === false &&
    outdatedOf(slotStates).length > 0 &&
    "Stayput's webhook is missing or does not answer (see stayput install). So a lost pod starts on the new template, whatever the steps and windows, and also after a rollback.",
];

const stuckSurge: Warner = ({ input: { layout, target }, recreated }) => {
  const needs = layout.surge && recreated.length > 0 ? scarceNeedsOf(target.template) : [];
  return [
    needs.length > 0 &&
      `An extra pod needs ${listOf(needs)} while the old one still has its own. If it cannot start, set maxUnavailable: 1, which applies to the open rollout of a managed workload.`,
  ];
};

function scarceNeedsOf({ spec }: Template): string[] {
  const needs = allContainers(spec).flatMap(({ ports = [], resources }) => [
    ...ports.flatMap(({ hostPort, containerPort }) =>
      hostPort || spec?.hostNetwork ? `host port ${hostPort ?? containerPort}` : [],
    ),
    ...Object.keys(resources?.limits ?? {}).filter((name) => name.includes('/')),
  ]);
  const claims = (spec?.volumes ?? []).flatMap(({ persistentVolumeClaim: claim }) =>
    claim ? `the claim ${claim.claimName}` : [],
  );
  return [...new Set([...needs, ...claims])];
}

const windows: Warner = ({ input: { startWait }, slotStates }) => [
  startWait?.kind === 'window' &&
    outdatedOf(slotStates).length > 0 &&
    `Asked for outside its windows, so the first pod waits until ${describeOpening(startWait.opening)}.`,
];

const operator: Warner = ({ input: { operatorWait } }) => [
  operatorWait && `Before it starts a pod, Stayput waits for ${describeWait(operatorWait)}.`,
];

/** What does not stop a rollout, but is worth knowing before it starts. */
export function warningsOf(
  input: PlannerInput,
  slotStates: SlotState[],
  deletionWatchers: string[],
): string[] {
  const disrupted = outdatedOf(slotStates).filter(({ method }) => disrupts(method));
  const restarted = disrupted.filter(({ method }) => method.kind === 'InPlace');
  const recreated = disrupted.filter(({ method }) => method.kind === 'Recreate');
  const facts = { input, slotStates, disrupted, restarted, recreated, deletionWatchers };
  const warners = [downtime, traffic, volumes, budgets, brokenAlready, initContainers, names];
  return [...warners, rollback, webhook, stuckSurge, windows, operator]
    .flatMap((warner) => warner(facts))
    .filter((warning): warning is string => Boolean(warning))
    .concat(restartWarnings(input, restarted), versionWarnings(input));
}
