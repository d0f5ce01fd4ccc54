import { KEYS } from '../../core/api/keys.js';
import type { Pod, Workload } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { selects } from '../../core/objects/selector.js';
import { Watch } from '../../kube/watch.js';
import type { ClusterContext } from '../context.js';

/** The pods that have the label `stayput.dev/replace=true`, in every served namespace. */
export class LabelledPods {
  private readonly watches: Watch<Pod>[];
  private readonly byUid = new Map<string, { pod: Pod; since: number }>();

  constructor({ runtime: { kube, policy } }: ClusterContext, changed: (pod: Pod) => void) {
    const onChange = (pod: Pod | undefined, before: Pod | undefined): void => {
      if (pod && !before) this.byUid.set(pod.metadata.uid, { pod, since: Date.now() });
      else if (before && !pod) this.byUid.delete(before.metadata.uid);
      else return;
      changed((pod ?? before) as Pod);
    };
    const options = { query: { labelSelector: `${KEYS.replace}=true` }, onChange };
    this.watches = (policy.namespaces ?? [undefined]).map(
      (namespace) => new Watch<Pod>(kube, path('pods', namespace), options),
    );
  }

  /** For each labelled pod that the workload selects, by UID: when the label was first seen. */
  of({ metadata, spec }: Workload): Map<string, number> {
    const selected = [...this.byUid].filter(
      ([, { pod }]) =>
        pod.metadata.namespace === metadata.namespace &&
        selects(spec.selector, pod.metadata.labels),
    );
    return new Map(selected.map(([uid, { since }]) => [uid, since]));
  }

  stop(): void {
    for (const watch of this.watches) watch.stop();
  }
}
