import type { StayOptions } from '../api/contract.js';
import type { PlannerInput } from '../planner/planner-input.js';
import { withAdmission } from '../planner/slot-method.js';
import type { OutdatedSlot, SlotState } from '../planner/slot-state.js';
import { describeMethodReason } from '../reasons/method.js';
import { liftedBy, templateChangesOf } from '../update/template-changes.js';
import { outdatedOf } from './planned-steps.js';
import { CATCHES, unionOf } from './stay-options.js';

interface Needs {
  options: StayOptions;
  /** The containers that need `restartInPlace`. */
  restarted: string[];
}

/** The options that would keep recreated pods in place, where options can. */
export function neededOptionsOf(input: PlannerInput, slotStates: SlotState[]): Needs {
  const recreated = outdatedOf(slotStates).filter(({ method }) => method.kind === 'Recreate');
  // Pods of one template that are recreated for one reason need the same options.
  const distinct = new Map(
    recreated.map((each) => [
      `${each.slot.runs} ${describeMethodReason(each.method.reason)}`,
      each,
    ]),
  );
  const needs = [...distinct.values()].flatMap((each) => needsOf(input, each) ?? []);
  return {
    options: unionOf(needs.map(({ options }) => options)),
    restarted: [...new Set(needs.flatMap(({ restarted }) => restarted))],
  };
}

/** The same in words, each with its catch. */
export function hintsOf(input: PlannerInput, slotStates: SlotState[]): string[] {
  const { options, restarted } = neededOptionsOf(input, slotStates);
  const list = (
    key: 'restartAnnotations' | 'skipInit' | 'keepEmptyDirs',
    does: string,
  ): string[] =>
    options[key] ? [`${key}: [${options[key].join(', ')}] ${does}. ${CATCHES[key]}`] : [];
  return [
    ...list('restartAnnotations', 'restarts every container instead'),
    ...list('skipInit', 'does not run it again'),
    ...list('keepEmptyDirs', 'restarts it with its emptyDirs as they are'),
    ...(options.restartInPlace
      ? [
          `restartInPlace: true restarts ${restarted.join(', ')} on the same image. ${CATCHES.restartInPlace}`,
        ]
      : []),
  ];
}

function needsOf(input: PlannerInput, { slot }: OutdatedSlot): Needs | undefined {
  const { target, desired, injectorLabels } = input;
  const present = input.changesFrom(slot.runs);
  if (!present || !slot.pod) return undefined;
  const keys = liftedBy('annotation', present);
  // Restarting for those annotations can bring blockers of its own.
  const restartAnnotations = [...desired.options.restartAnnotations, ...keys];
  const rules = { ...desired.options, restartAnnotations, injectorLabels };
  const restarting = templateChangesOf(present.from, target.template, rules);
  const changes = withAdmission(input, slot, slot.pod, restarting);
  if (!changes || changes.blockers.some(({ option }) => !option)) return undefined;
  const restarted = changes.restarts
    .map(({ container }) => container)
    .filter((name) => !changes.images.includes(name));
  const options = {
    restartAnnotations: keys,
    skipInit: liftedBy('skipInit', changes),
    keepEmptyDirs: liftedBy('keepEmptyDirs', changes),
    restartInPlace: restarted.length > 0 && !desired.options.restartInPlace,
  };
  return { options, restarted };
}
