import type { Traffic } from '../../core/kinds/cluster-state.js';
import type { EndpointSlice, Pod, Service } from '../../core/objects/objects.js';
import { selects } from '../../core/objects/selector.js';
import type { Select, Selection } from './selection.js';

const SERVICE_LABEL = 'kubernetes.io/service-name';
/** Other controllers' slices need not follow a pod's readiness. */
const KUBERNETES_OWN = {
  matchLabels: { 'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io' },
};

/** Follows which Services select one workload's pods, and which of those pods get traffic. */
export class TrafficWatch implements Traffic {
  readonly services: Selection<Service>;
  readonly slices: Selection<EndpointSlice>;
  /** When a slice last stopped listing the pod. */
  private readonly leftAt = new Map<string, number>();

  /** `ownPod` finds one of the workload's pods by its UID. */
  constructor(select: Select, ownPod: (uid: string) => Pod | undefined, changed: () => void) {
    this.services = select('services', { optional: true }, changed);
    const filter = { selector: KUBERNETES_OWN, optional: true };
    this.slices = select<EndpointSlice>('endpointslices', filter, (slice, before) => {
      const staying = new Set(uidsIn(slice));
      const left = uidsIn(before).filter((uid) => !staying.has(uid) && ownPod(uid));
      for (const uid of left) this.leftAt.set(uid, Date.now());
      if (left.length > 0 || !(slice ?? before)) changed();
    });
  }

  servicesOf({ metadata: { labels } }: Pod): Service[] | undefined {
    if (this.services.isHidden) return undefined;
    return this.services
      .values()
      .filter(({ spec }) => spec?.selector && selects({ matchLabels: spec.selector }, labels));
  }

  sendsToOthers(service: Service, pod: Pod): boolean {
    return this.slices
      .values()
      .filter(({ metadata }) => metadata.labels?.[SERVICE_LABEL] === service.metadata.name)
      .some((slice) => uidsIn(slice).some((uid) => uid !== pod.metadata.uid));
  }

  servedUntil({ metadata: { uid } }: Pod): number {
    const isListed = this.slices.values().some((slice) => uidsIn(slice).includes(uid));
    return isListed ? Infinity : (this.leftAt.get(uid) ?? 0);
  }

  forget({ metadata }: Pod): void {
    this.leftAt.delete(metadata.uid);
  }
}

function uidsIn(slice: EndpointSlice | undefined): string[] {
  return slice?.endpoints.flatMap(({ targetRef }) => targetRef?.uid ?? []) ?? [];
}
