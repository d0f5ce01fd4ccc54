import type { Logger } from 'pino';
import { type PersistentPodState, hasSameRecords, statePath } from '../activities/pins/state.js';
import { syncWebhookRole } from '../activities/pins/webhook-role.js';
import type { Runtime } from '../activities/runtime.js';
import { PINNED_KIND, adapterFor } from '../core/kinds/index.js';
import type { Pod, StatefulSet } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { selectorQuery } from '../core/objects/selector.js';
import { withRecords } from '../core/pins.js';
import type { Kube } from '../kube/client.js';
import { hasCode, unless } from '../kube/errors.js';
import { isMember } from '../kube/statefulset-pods.js';
import { Watch } from '../kube/watch.js';

type Log = Pick<Logger, 'warn'>;

/** Gathers a burst of changes into one write. */
const DEBOUNCE_MS = 50;
const RETRY_MS = 5000;
/** How often to try again while the CRD is not installed, or may not be read. */
const CRD_POLL_MS = 30_000;

/** Records the node of each pod, for every workload that `stayput pin` has pinned. */
export function recordPins({ runtime, log }: { runtime: Runtime; log: Log }): {
  stop(): void;
} {
  const namespaces = runtime.policy.namespaces ?? [undefined];
  const stops = namespaces.map((namespace) => watchStates(runtime.kube, namespace, log));
  return { stop: () => stops.forEach((stop) => stop()) };
}

function watchStates(kube: Kube, namespace: string | undefined, log: Log): () => void {
  const recorders = new Map<string, Recorder>();
  let watch: Watch<PersistentPodState>;
  let timer: NodeJS.Timeout | undefined;
  const stop = (): void => {
    clearTimeout(timer);
    watch.stop();
    for (const recorder of recorders.values()) recorder.stop();
    recorders.clear();
  };
  const start = (): void => {
    watch = new Watch<PersistentPodState>(kube, path('persistentpodstates', namespace), {
      onChange(state, before) {
        const uid = (state ?? before)?.metadata.uid ?? '';
        const recorder = recorders.get(uid);
        if (!state?.spec?.policy) {
          recorder?.stop();
          recorders.delete(uid);
        } else if (recorder) recorder.update(state);
        else recorders.set(uid, new Recorder(kube, state, log));
      },
      onState(error) {
        if (!hasCode(error, 403, 404)) return;
        stop();
        timer = setTimeout(start, CRD_POLL_MS).unref();
      },
    });
  };
  start();
  return stop;
}

/** Follows one workload and its pods. Its writes are conditional, so every worker can run one. */
class Recorder {
  private readonly workloads: Watch<StatefulSet>;
  private pods?: { labelSelector: string; watch: Watch<Pod> };
  private timer?: NodeJS.Timeout;
  private roleSynced = false;
  private stopped = false;

  constructor(
    private readonly kube: Kube,
    private state: PersistentPodState,
    private readonly log: Log,
  ) {
    const { namespace, name } = state.metadata;
    const { resource } = adapterFor(PINNED_KIND);
    this.workloads = new Watch<StatefulSet>(kube, path(resource, namespace), {
      query: { fieldSelector: `metadata.name=${name}` },
      onChange: () => this.schedule(),
      onState: () => this.schedule(),
    });
  }

  update(state: PersistentPodState): void {
    this.state = state;
    this.schedule();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
    this.workloads.stop();
    this.pods?.watch.stop();
  }

  private schedule(ms: number = DEBOUNCE_MS): void {
    if (this.stopped) return;
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.record().catch((error: Error) => {
        const { namespace, name } = this.state.metadata;
        this.log.warn({ err: error, namespace, name }, 'pins not recorded');
        this.schedule(RETRY_MS);
      });
    }, ms);
  }

  private async record(): Promise<void> {
    const { kube, state } = this;
    const [workload] = this.workloads.values();
    if (!workload || !this.workloads.live) return;
    const pods = this.podsOf(workload);
    if (!pods.live) return;
    const members = pods.values().filter((pod) => isMember(pod, workload));
    const next = withRecords(state, workload, members);
    if (!hasSameRecords(state, next)) {
      // After a conflict the watch delivers the newer state, which schedules another try.
      await unless([404, 409], kube.replace(statePath(state.metadata), { ...state, ...next }));
    }
    // A state that was created with kubectl lacks the Role that sends its pods to the webhook.
    if (!this.roleSynced) await syncWebhookRole(kube, state.metadata, state);
    this.roleSynced = true;
  }

  private podsOf({ metadata, spec }: StatefulSet): Watch<Pod> {
    const labelSelector = selectorQuery(spec.selector);
    if (this.pods?.labelSelector === labelSelector) return this.pods.watch;
    this.pods?.watch.stop();
    const watch = new Watch<Pod>(this.kube, path('pods', metadata.namespace), {
      query: { labelSelector },
      trim: (pod) => ({
        metadata: { ...pod.metadata, annotations: undefined, labels: undefined },
        spec: { nodeName: pod.spec.nodeName, containers: [] },
        status: { phase: pod.status?.phase },
      }),
      onChange: (pod, before) => {
        if (pod?.spec.nodeName !== before?.spec.nodeName) this.schedule();
      },
      onState: () => this.schedule(),
    });
    this.pods = { labelSelector, watch };
    return watch;
  }
}
