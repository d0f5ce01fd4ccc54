import { milliseconds } from '../api/duration.js';
import { fingerprint } from '../api/fingerprint.js';
import type { Adapter } from '../kinds/adapter.js';
import { adapterFor } from '../kinds/index.js';
import type { Layout, Slot } from '../kinds/layout.js';
import type { Pod, Template, Workload } from '../kube/objects.js';
import { templateKey } from '../kube/template.js';
import type { DesiredState } from '../progress/desired-state.js';
import { type PurposePolicy, purposePolicyOf } from '../progress/purpose.js';
import type { Hold } from '../stored/hold.js';
import { recordOf } from '../stored/pod-record.js';
import { type Admitted, type Method, chooseMethod, recreate } from '../update/method.js';
import type { Timing } from '../update/restart-check.js';
import { startupWaitOf } from '../update/startup-probe.js';
import { type TemplateChanges, templateChangesOf } from '../update/template-changes.js';
import type { ClusterState } from './cluster-state.js';
import { type GroupWait, groupWaitOf } from './group.js';

// Methods are asked for on every change of any pod, and a pod object never changes.
const methods = new WeakMap<Pod, { key: string; method: Method }>();

/** The cluster's state and the desired state, with what every decision derives from the two. */
export class PlannerInput<W extends Workload = Workload> implements Timing {
  readonly adapter: Adapter;
  readonly policy: PurposePolicy;
  /** What pods are moved to: the new template, or in a rollback the last good one. */
  readonly target: { key: string; template: Template; admitted: Admitted };
  /** Every template that a pod may run, by key. */
  readonly templates: Map<string, Template>;
  readonly layout: Layout;
  readonly injectorLabels: string[];
  readonly peers?: GroupWait;
  readonly now: number;
  readonly timeout: number;
  readonly retriedAt: number;
  readonly minReady: number;
  readonly skip: Set<string>;
  private readonly needs = new Map<string, TemplateChanges>();
  private readonly key: string;
  private waitsForStartup?: boolean;

  /** `hold` is the workload's hold, or the one that is about to be written. */
  constructor(
    readonly cluster: ClusterState<W>,
    readonly desired: DesiredState,
    readonly hold: Hold | undefined,
  ) {
    const { options, vacated } = desired;
    const { spec } = cluster.workload;
    this.adapter = adapterFor(desired.target.kind);
    this.policy = purposePolicyOf(desired.purpose);
    const template = hold?.podsOnly && hold.rollingBack ? hold.good : spec.template;
    this.target = { key: templateKey(template), template, admitted: hold?.admitted ?? {} };
    const known = [
      ...this.adapter.versions(cluster).map((revision) => revision.template),
      ...Object.values(hold?.replicaSets?.templates ?? {}),
      ...(hold ? [hold.good] : []),
      spec.template,
    ];
    this.templates = new Map(known.map((each) => [templateKey(each), each]));
    this.layout = this.adapter.layout(cluster, { key: this.target.key, hold, vacated });
    this.injectorLabels = hold?.injectorLabels ?? [];
    this.peers = groupWaitOf(this);
    this.now = cluster.now;
    this.timeout = milliseconds(options.timeout);
    this.retriedAt = desired.retriedAt;
    this.minReady = options.minReady
      ? milliseconds(options.minReady)
      : (spec.minReadySeconds ?? 0) * 1000;
    this.skip = new Set(options.skip);
    const { liveAnnotations, restartAnnotations, skipInit, restartInPlace } = options;
    const rules = [liveAnnotations, restartAnnotations, skipInit, restartInPlace];
    const { key, admitted } = this.target;
    this.key = fingerprint([rules, this.injectorLabels, key, admitted, cluster.server]);
  }

  /** Whether a pod that has been disrupted must be seen through more than its readiness. */
  get verifies(): boolean {
    if (this.minReady > 0 || this.desired.options.hooks.afterReady.length > 0) return true;
    return (this.waitsForStartup ??= this.layout.slots.some(
      ({ node }) => this.startupWaitOn(node) > 0,
    ));
  }

  startupWaitOn(node: string | undefined): number {
    const { target } = this;
    const { nodes } = this.cluster;
    return startupWaitOf(target.template.spec, nodes.get(node ?? '')?.kubelet);
  }

  /** `minReady`, or longer where Ready can be untrue after this pod's restart in place. */
  minReadyFor(pod: Pod): number {
    const record = recordOf(pod);
    const restarted = record?.disrupted && !record.settled;
    return Math.max(this.minReady, restarted ? this.startupWaitOn(pod.spec.nodeName) : 0);
  }

  get noRecreation(): string | undefined {
    const { options, rollingBack } = this.desired;
    if (rollingBack && this.hold?.podsOnly) {
      return 'a new pod would come back on the bad template, so revert the template at its source';
    }
    if (options.strategy === 'InPlaceOnly' && !rollingBack) return 'the strategy is InPlaceOnly';
    const asked = options.strategy === 'Recreate' || this.policy.podsToReplace !== undefined;
    return asked ? undefined : this.layout.noRecreation;
  }

  needsFrom(key: string | undefined): TemplateChanges | undefined {
    const { templates, target, injectorLabels } = this;
    const from = key === undefined ? undefined : templates.get(key);
    if (key === undefined || !from) return undefined;
    if (!this.needs.has(key)) {
      this.needs.set(
        key,
        templateChangesOf(from, target.template, { ...this.desired.options, injectorLabels }),
      );
    }
    return this.needs.get(key);
  }

  methodFor(slot: Slot, pod: Pod): Method {
    if (this.policy.podsToReplace) return recreate('asked for');
    const method = this.bestMethod(slot, pod);
    if (method.kind === 'Recreate') return method;
    if (slot.retires) return recreate(`${method.why}; ${slot.retires}`);
    if (method.kind === 'InPlace' && this.desired.options.strategy === 'Recreate') {
      return this.noRecreation ? method : recreate(`${method.why}; the strategy is Recreate`);
    }
    const deaf = this.desired.deafNodes.includes(slot.node ?? '');
    if (deaf && method.kind === 'InPlace' && method.restarts.length > 0) {
      return recreate(`${method.why}; node ${slot.node} does not act on patches`);
    }
    return method;
  }

  private bestMethod(slot: Slot, pod: Pod): Method {
    const { labels, kubelet } = this.cluster.nodes.get(slot.node ?? '') ?? {};
    const virtualNode = labels?.type === 'virtual-kubelet';
    const key = `${this.key}${slot.runs}${virtualNode}${kubelet}`;
    const known = methods.get(pod);
    if (known?.key === key) return known.method;
    const needs = this.needsFrom(slot.runs);
    if (!needs) return recreate('its revision is gone, so what it lacks cannot be told');
    const { template: to, admitted } = this.target;
    const { restartInPlace } = this.desired.options;
    const cluster = { virtualNode, kubelet, server: this.cluster.server };
    const method = chooseMethod({ pod, needs, to, admitted, restartInPlace, ...cluster });
    methods.set(pod, { key, method });
    return method;
  }
}
