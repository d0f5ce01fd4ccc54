/*
 * Which of a pod's requests and limits a change writes. Any others stay as they are, since a tool
 * such as the VerticalPodAutoscaler may have set them.
 */
import type { Pod, Resources, Template } from '../objects/objects.js';
import { amountOf } from '../objects/quantity.js';
import { RESIZABLE, SIDES, withRequests } from '../objects/resources.js';
import { containerNamed, longRunningContainers } from '../objects/template.js';
import type { Admitted } from '../stored/hold.js';
import { recordOf } from '../stored/pod-record.js';
import type { TemplateChanges } from './template-changes.js';

/** One request or limit that a pod has to be given. */
export interface AmountChange {
  container: string;
  side: (typeof SIDES)[number];
  resource: string;
  present?: string;
  /** Absent if the pod would have to lose it, which no resize can do. */
  wanted?: string;
  /** The present amount is neither its template's nor one that Stayput wrote. */
  foreign: boolean;
  /** Admission, such as a LimitRange, gives a new pod this amount in place of the template's. */
  byAdmission: boolean;
}

export function amountChangesOf(
  pod: Pod,
  changes: TemplateChanges,
  to: Template,
  admitted: Admitted,
): AmountChange[] {
  const earlierResize = new Map(Object.entries(recordOf(pod)?.resize?.resources ?? {}));
  return longRunningContainers(pod.spec).flatMap(({ name: container, resources }) => {
    const before = withRequests(containerNamed(changes.from.spec, container)?.resources);
    const after = withRequests(containerNamed(to.spec, container)?.resources);
    const newPod = Object.hasOwn(admitted, container) ? admitted[container]?.resources : after;
    return SIDES.flatMap((side) =>
      RESIZABLE.flatMap((resource): AmountChange[] => {
        const [present, old, written, wanted, resizedTo] = [
          resources,
          before,
          after,
          newPod,
          earlierResize.get(container),
        ].map((each) => each?.[side]?.[resource]);
        const equal = (a?: string, b?: string): boolean =>
          amountOf(resource, a) === amountOf(resource, b);
        if (equal(present, wanted)) return [];
        const byAdmission = !equal(wanted, written);
        // No limit at all is more than any limit.
        const has = side === 'limits' && !present ? Infinity : amountOf(resource, present);
        const isRaised = changes.takesAdmitted && byAdmission && amountOf(resource, wanted) > has;
        // A resize that was started for another template has to be undone too.
        if (equal(old, written) && resizedTo === undefined && !isRaised) return [];
        const foreign = !equal(present, old) && !(resizedTo && equal(present, resizedTo));
        // If someone else gave the pod an amount that neither template has, the pod keeps it.
        if (!wanted && !old && foreign) return [];
        return [{ container, side, resource, present, wanted, foreign, byAdmission }];
      }),
    );
  });
}

/**
 * Whether the change lowers a memory limit that someone else has set. A process such as a JVM sizes
 * its heap by the limit at its start, and would be killed under the lower one.
 */
export function cutsForeignMemory(amount: AmountChange): boolean {
  const { side, resource, present, wanted, foreign } = amount;
  if (!foreign || side !== 'limits' || resource !== 'memory' || !present || !wanted) return false;
  return amountOf(resource, wanted) < amountOf(resource, present);
}

/** By container, as a patch of the resize subresource names them. */
export function resourcesOf(amounts: AmountChange[]): Record<string, Resources> {
  const all = new Map<string, Resources>();
  for (const { container, side, resource, wanted } of amounts) {
    if (!wanted) continue;
    const own = all.get(container);
    all.set(container, { ...own, [side]: { ...own?.[side], [resource]: wanted } });
  }
  return Object.fromEntries(all);
}
