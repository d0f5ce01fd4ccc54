import { KEYS } from '../api/keys.js';
import { isSpellingOf } from '../objects/image.js';
import type { Pod, Template } from '../objects/objects.js';
import { allContainers, containerNamed, longRunningContainers } from '../objects/template.js';
import type { Change } from '../reasons/change.js';
import { type Drift, differencesOf } from '../stored/drift.js';
import type { Admitted } from '../stored/hold.js';
import type { TemplateChanges } from './template-changes.js';

export interface NewPod {
  template: Template;
  admitted: Admitted;
  /** Absent if no dry run could be made. */
  drift?: Drift;
}

/** The template's changes, with admission's value for each label and annotation that it overrides. */
export function withOverrides(changes: TemplateChanges, drift?: Drift): TemplateChanges {
  const overridden = (field: 'labels' | 'annotations'): Record<string, string | null> => ({
    ...changes[field],
    ...Object.fromEntries(
      Object.entries(drift?.[field] ?? {}).filter(([key]) => Object.hasOwn(changes[field], key)),
    ),
  });
  return { ...changes, labels: overridden('labels'), annotations: overridden('annotations') };
}

/** Adds what admission would now give a new pod, and this pod lacks. */
export function withAdmitted(
  changes: TemplateChanges,
  pod: Pod,
  { template, admitted, drift }: NewPod,
  skipInit: string[],
): TemplateChanges {
  // A blocker that no option lifts recreates the pod anyway. Comparing the pod with the dry run
  // would only list the template's own changes a second time.
  if (changes.blockers.some(({ option }) => !option)) return changes;
  const [images, restarts, blockers] = [
    [...changes.images],
    [...changes.restarts],
    [...changes.blockers],
  ];
  const running = longRunningContainers(pod.spec);
  if (Object.hasOwn(changes.annotations, KEYS.restartedAt)) {
    for (const { name } of running.filter((each) => !containerNamed(template.spec, each.name))) {
      if (drift) restarts.push({ container: name, change: { kind: 'restart' } });
      else blockers.push({ change: { kind: 'injected', container: name } });
    }
  }
  for (const { what, restarts: container } of drift ? differencesOf(drift, pod) : []) {
    const change: Change = { kind: 'admitted', what };
    if (container) restarts.push({ container, change });
    else blockers.push({ change });
  }
  const takesAdmitted = drift !== undefined && pod.metadata.creationTimestamp <= drift.newest;
  for (const container of takesAdmitted ? allContainers(pod.spec) : []) {
    const { name, image = '' } = container;
    const wanted = Object.hasOwn(admitted, name) ? admitted[name]?.image : undefined;
    const isHandled = images.includes(name) || changesInitImage(changes, name);
    if (!wanted || isHandled || isSpellingOf(image, wanted)) continue;
    if (running.includes(container) || skipInit.includes(name)) images.push(name);
    else {
      const change: Change = { kind: 'admitted', what: `image of init container ${name}` };
      blockers.push({ change, option: 'skipInit', name });
    }
  }
  return { ...changes, images, restarts, blockers, takesAdmitted };
}

function changesInitImage({ blockers }: TemplateChanges, name: string): boolean {
  return blockers.some(({ change }) => change.kind === 'initImage' && change.container === name);
}
