import { KEYS } from '../api/keys.js';
import { listOf } from '../api/text.js';
import { describeOpening } from '../api/windows.js';
import { hasGate, hasReadyCondition } from '../objects/pod.js';
import { containerNamed, isSidecar } from '../objects/template.js';
import { allowedBy, budgetsFor, maxUnavailableOf, whyDown } from '../planner/budget.js';
import { isNamedBy } from '../planner/order.js';
import type { PlannerInput } from '../planner/planner-input.js';
import type { OutdatedSlot, SlotState } from '../planner/slot-state.js';
import { describeDifference } from '../reasons/change.js';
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
    !surges && maxUnavailableOf(input) >= size && 'Downtime: every pod may be down at once.',
    !probed &&
      input.minReady === 0 &&
      'No container has a readiness probe, so a pod counts as ready as soon as it starts. Consider minReady.',
  ];
};

const traffic: Warner = ({ restarted, deletionWatchers }) => [
  restarted.some(({ slot }) => !hasGate(slot.pod?.spec)) &&
    `Pods without the readiness gate ${KEYS.gate} are restarted while still in their Services.`,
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
  return spent.map(
    ({ metadata }) =>
      `PodDisruptionBudget ${metadata.name} allows no disruption now, so the rollout would wait for it.`,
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
      state === 'outdated' && input.cluster.nodes.get(slot.node ?? '')?.ready === false,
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
  return [...warners, rollback, windows, operator]
    .flatMap((warner) => warner(facts))
    .filter((warning): warning is string => Boolean(warning))
    .concat(restartWarnings(input, restarted), versionWarnings(input));
}
