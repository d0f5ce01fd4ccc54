import type { PlannedStep } from '../api/contract.js';
import { formatDuration } from '../api/duration.js';
import { partitionOf, readSteps } from '../api/steps.js';
import { listOf, plural } from '../api/text.js';
import type { Template } from '../objects/objects.js';
import { containerNamed, imagesOf } from '../objects/template.js';
import { inOrder } from '../planner/order.js';
import type { PlannerInput } from '../planner/planner-input.js';
import type { OutdatedSlot, SlotState } from '../planner/slot-state.js';
import { describeAmounts, describeDifference } from '../reasons/change.js';
import { type PodFailure, describePodFailure } from '../reasons/pod.js';
import { templateChangesOf } from '../update/template-changes.js';

export function outdatedOf(slotStates: SlotState[]): OutdatedSlot[] {
  return slotStates.filter((slotState) => slotState.state === 'outdated');
}

/** Each step's pods, if nothing else happens meanwhile. */
export function stepsOf(input: PlannerInput, slotStates: SlotState[]): PlannedStep[] {
  const queue = inOrder(input, slotStates).map(({ slot }) => slot.name);
  const { size } = input.layout;
  const { target } = input;
  const skipped = slotStates.filter(
    ({ state, slot }) => state === 'skipped' && slot.runs !== target.key,
  );
  return readSteps(input.desired.options.steps).map((step) => {
    switch (step.kind) {
      case 'pause':
        return { step: 'pause', pods: [] };
      case 'timer':
        return { step: formatDuration(step.ms), pods: [] };
      case 'partition': {
        const updated = size - queue.length - skipped.length;
        const room = partitionOf([step.amount], size) - updated;
        return { step: String(step.amount), pods: queue.splice(0, Math.max(0, room)) };
      }
      default:
        return step satisfies never;
    }
  });
}

export function refusalOf(
  { recreationBan: ban }: PlannerInput,
  slotStates: SlotState[],
): string | undefined {
  const outdated = outdatedOf(slotStates).findLast(({ method }) => method.kind === 'Recreate');
  if (!ban || !outdated) return undefined;
  const failure: PodFailure = { kind: 'recreationBanned', reason: outdated.method.reason, ban };
  return `${outdated.slot.name} ${describePodFailure(failure)}.`;
}

export function describePlan(slotStates: SlotState[]): string {
  const count = (kind: string): number =>
    outdatedOf(slotStates).filter(({ method }) => method.kind === kind).length;
  const skipped = slotStates.filter(({ state }) => state === 'skipped').length;
  const [inPlace, recreated] = [count('InPlace'), count('Recreate')];
  const counts = {
    'in place': inPlace,
    recreated,
    unchanged: slotStates.length - inPlace - recreated - skipped,
    skipped,
  };
  const parts = Object.entries(counts).flatMap(([what, number]) =>
    number > 0 ? [`${number} ${what}`] : [],
  );
  return [plural(slotStates.length, 'pod'), parts.join(', ')].filter(Boolean).join(': ');
}

/** A change in a few words. It names images and fields, and so never an env value. */
export function describeChange(from: Template, to: Template): string {
  const changes = templateChangesOf(from, to, {
    liveAnnotations: [],
    restartAnnotations: [],
    skipInit: [],
    injectorLabels: [],
  });
  const [before, after] = [imagesOf(from), imagesOf(to)];
  const parts = [
    ...changes.images.map((name) => `${name} ${before[name]} → ${after[name]}`),
    ...changes.resources.map((name) => {
      const [old, wanted] = [from, to].map(({ spec }) => containerNamed(spec, name)?.resources);
      return `resources of ${name} (${describeAmounts(old, wanted)})`;
    }),
    ...[...changes.blockers, ...changes.restarts]
      // These say why a restart needs a new pod, and the restart itself is listed.
      .filter(({ change }) => change.kind !== 'configCopy' && change.kind !== 'movingTag')
      .map(({ change }) => describeDifference(change)),
    ...Object.keys(changes.labels).map((key) => `label ${key}`),
    ...(changes.tolerations.length > 0 ? ['tolerations'] : []),
  ];
  return listOf([...new Set(parts)], 10, '; ') || 'the present template';
}
