/* Which requests and limits of a pod a change writes. The others may be a right-sizer's, and stay. */
import type { Pod, Resources, Template } from '../objects/objects.js';
import { amountOf } from '../objects/quantity.js';
import { RESIZABLE, SIDES, withRequests } from '../objects/resources.js';
import { containerNamed, longRunningContainers } from '../objects/template.js';
import { recordOf } from '../stored/pod-record.js';
import type { Admitted } from './method.js';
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
  /** The wanted amount is admission's, and not the template's. */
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
        // An amount that no template gave the pod is not a template's to take away.
        if (!wanted && !old && foreign) return [];
        return [{ container, side, resource, present, wanted, foreign, byAdmission }];
      }),
    );
  });
}

/** A process may have sized itself by that limit, and would be killed under the lower one. */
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
