import { longRunningContainers } from '../kube/template.js';
import type { PlannerInput } from '../planner/planner-input.js';
import type { SlotState } from '../planner/slot-state.js';
import { initConfigOf } from '../update/field-readers.js';
import type { TemplateChanges } from '../update/template-changes.js';
import { outdatedOf } from './planned-steps.js';

/** The options that would keep recreated pods in place, where options can. */
export function hintsOf(input: PlannerInput, slotStates: SlotState[]): string[] {
  const recreated = outdatedOf(slotStates).filter(({ method }) => method.kind === 'Recreate');
  const keys = new Set(recreated.map(({ slot }) => slot.runs));
  return [...new Set([...keys].flatMap((key) => hintsFor(input, input.changesFrom(key))))];
}

function hintsFor(
  { target, desired }: PlannerInput,
  changes: TemplateChanges | undefined,
): string[] {
  if (!changes || changes.blockers.some(({ option }) => !option)) return [];
  const named = (option: string): string[] =>
    changes.blockers.flatMap((blocker) => (blocker.option === option ? (blocker.name ?? []) : []));
  const annotations = named('annotation').join(', ');
  // With restartAnnotations set, config that only an init container reads would still recreate.
  const configReaders = (annotations || changes.reloads ? initConfigOf(target.template.spec) : [])
    .filter(
      ({ container, initOnly }) =>
        initOnly.length > 0 && !desired.options.skipInit.includes(container),
    )
    .map(({ container }) => container);
  const inits = [...new Set([...named('skipInit'), ...configReaders])].join(', ');
  const restarted = annotations
    ? longRunningContainers(target.template.spec).map(({ name }) => name)
    : changes.restarts.map(({ container }) => container);
  const needingDigest = [...new Set(restarted)].filter((name) => !changes.images.includes(name));
  const hints = [
    annotations &&
      `restartAnnotations: [${annotations}] restarts every container instead. Init containers do not run again, ` +
        'so config that one of them renders stays old. If nothing needs a restart, use liveAnnotations.',
    inits &&
      (configReaders.length > 0
        ? `skipInit: [${inits}] does not run it again. What it prepared stays as the old image and the old config left it.`
        : `skipInit: [${inits}] takes the new image without running it. What it prepared stays as the old image left it.`),
    needingDigest.length > 0 &&
      !desired.options.restartInPlace &&
      `restartInPlace: true restarts ${needingDigest.join(', ')} by spelling the image as the digest that it runs. ` +
        'The pod keeps that spelling, and with imagePullPolicy Always a registry outage leaves it down.',
  ];
  return hints.filter((hint): hint is string => Boolean(hint));
}
