import { milliseconds } from '../api/duration.js';
import { fingerprint } from '../api/fingerprint.js';
import type { HolderAdapter } from '../holders/holder-adapter.js';
import { guardAdapterFor, holderAdapterFor, holderAdapterOf } from '../holders/index.js';
import type { Adapter } from '../kinds/adapter.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { budgetsToKeep } from '../kinds/disruption-budgets.js';
import { stopsAllFirst } from '../kinds/deployment-strategy.js';
import { adapterFor } from '../kinds/index.js';
import type { Layout, Slot } from '../kinds/layout.js';
import type { Deployment, DisruptionBudget, Pod, Template, Workload } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { DesiredState } from '../progress/desired-state.js';
import { type PurposePolicy, purposePolicyOf } from '../progress/purpose.js';
import type { RecreationBan } from '../reasons/method.js';
import type { GroupWait, OperatorWait, StartWait, WaitReason } from '../reasons/wait.js';
import { type Hold, writesSpec } from '../stored/hold.js';
import { recordOf } from '../stored/pod-record.js';
import type { NewPod } from '../update/admitted-changes.js';
import type { Timing } from '../update/restart-check.js';
import { startupWaitOf } from '../update/startup-probe.js';
import { type TemplateChanges, templateChangesOf } from '../update/template-changes.js';
import { groupWaitOf } from './group.js';
import { operatorWaitOf } from './other-operator.js';
import { startWaitOf } from './start-wait.js';

/** The cluster's state and the desired state, with what every decision derives from the two. */
export class PlannerInput<W extends Workload = Workload> implements Timing {
  readonly adapter: Adapter;
  readonly holder: HolderAdapter;
  readonly policy: PurposePolicy;
  /** The spec is not written, so a rollback leaves the workload with the template that failed. */
  readonly onlyMovesPods: boolean;
  /** What pods are updated to: the new template, or in a rollback the last good one. */
  readonly target: NewPod & { key: string };
  /** Every template that a pod may run, by key. */
  readonly templates: Map<string, Template>;
  readonly layout: Layout;
  readonly injectorLabels: string[];
  /** The PodDisruptionBudgets that the run keeps to. */
  readonly budgets: DisruptionBudget[];
  readonly groupWait?: GroupWait;
  readonly operatorWait?: OperatorWait;
  readonly startWait?: StartWait;
  /** A write was turned down a moment ago, so none is tried before `until`. */
  readonly cooldown?: { until: number; reason: WaitReason };
  readonly now: number;
  readonly timeout: number;
  readonly retriedAt: number;
  readonly minReady: number;
  /** A fingerprint of all that a pod's method depends on, besides the pod and its node. */
  readonly methodCacheKey: string;
  private readonly skip: Set<string>;
  private readonly changes = new Map<string, TemplateChanges>();
  private waitsForStartup?: boolean;

  /** `hold` is the workload's hold, or the one that is about to be written. */
  constructor(
    readonly cluster: ClusterState<W>,
    readonly desired: DesiredState,
    readonly hold: Hold | undefined,
  ) {
    const { options, vacated, cooldown } = desired;
    const { spec } = cluster.workload;
    const { kind } = desired.target;
    this.adapter = adapterFor(kind);
    this.holder = hold ? holderAdapterFor(kind, hold.holder) : holderAdapterOf(kind, cluster);
    this.policy = purposePolicyOf(desired.purpose);
    this.onlyMovesPods = hold !== undefined && !writesSpec(hold.holder);
    const template = this.onlyMovesPods && hold?.rollingBack ? hold.good : spec.template;
    this.target = {
      key: templateKey(template),
      template,
      admitted: hold?.admitted ?? {},
      drift: hold?.drift,
    };
    const known = [
      ...this.adapter.revisions(cluster).map((revision) => revision.template),
      ...Object.values(hold?.replicaSets?.templates ?? {}),
      ...(hold ? [hold.good] : []),
      spec.template,
    ];
    this.templates = new Map(known.map((each) => [templateKey(each), each]));
    this.layout = this.holder.layout(cluster, { key: this.target.key, hold, vacated });
    this.injectorLabels = hold?.injectorLabels ?? [];
    this.budgets = this.stopsAllFirst ? [] : budgetsToKeep(cluster, this.layout, hold);
    this.groupWait = groupWaitOf(cluster, desired);
    this.operatorWait = operatorWaitOf(this.layout);
    this.startWait = startWaitOf(cluster, desired, this.layout);
    this.now = cluster.now;
    if (cooldown && this.now < cooldown.until) {
      this.cooldown = { until: cooldown.until, reason: { kind: 'cooldown', text: cooldown.why } };
    }
    this.timeout = milliseconds(options.timeout);
    this.retriedAt = desired.retriedAt;
    this.minReady = options.minReady
      ? milliseconds(options.minReady)
      : (spec.minReadySeconds ?? 0) * 1000;
    this.skip = new Set(options.skip);
    const { liveAnnotations, restartAnnotations, skipInit, keepEmptyDirs, restartInPlace } =
      options;
    const rules = [liveAnnotations, restartAnnotations, skipInit, keepEmptyDirs, restartInPlace];
    const { key, admitted, drift } = this.target;
    const admission = [this.injectorLabels, admitted, drift];
    this.methodCacheKey = fingerprint([rules, admission, key, this.mustStay, cluster.server]);
  }

  /** Whether an update is complete only some time after the pod says Ready, or after a hook. */
  get needsMoreThanReady(): boolean {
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

  isListedInSkip({ name, node = '' }: Slot): boolean {
    return this.skip.has(name) || this.skip.has(node);
  }

  /** The webhook, if it is installed, can give this workload's new pods the last good template. */
  get webhookChoosesTemplate(): boolean {
    const { kind, podOwner } = this.adapter;
    const { guard, workload } = this.cluster;
    return !!guard && !podOwner && !guardAdapterFor(kind).surgesAhead?.(workload);
  }

  /** Only the webhook keeps an evicted pod from coming back on the template that failed. */
  get needsWebhookToRecreate(): boolean {
    return this.desired.rollingBack && this.onlyMovesPods && this.webhookChoosesTemplate;
  }

  get stopsAllFirst(): boolean {
    const { hold, cluster, desired } = this;
    return (
      hold?.replicaSets?.spansSets === true &&
      stopsAllFirst(cluster.workload as Deployment, hold, desired.options)
    );
  }

  /** A pod on a node that is not ready is deleted, as its own controller would delete it. */
  get givesUpDeadNodes(): boolean {
    return (
      this.layout.givesUpDeadNodes === true && this.policy.changesTemplate && !this.recreationBan
    );
  }

  get recreationBan(): RecreationBan | undefined {
    const { options, rollingBack } = this.desired;
    const getsLastGood =
      this.layout.scalesReplicaSets || (this.webhookChoosesTemplate && this.hold?.hasWebhook);
    const comesBackBad = this.onlyMovesPods && !getsLastGood;
    if (rollingBack && comesBackBad) return { kind: 'templateNotReverted' };
    if (options.strategy === 'InPlaceOnly' && !rollingBack) return { kind: 'inPlaceOnly' };
    const requested =
      options.strategy === 'Recreate' ||
      this.stopsAllFirst ||
      this.policy.podsToReplace !== undefined;
    return requested ? undefined : this.layout.recreationBan;
  }

  /** Pods are rolled back, and none may be recreated. */
  get mustStay(): boolean {
    return this.desired.rollingBack && this.recreationBan !== undefined;
  }

  /** From the template with this key to the target. Undefined if that template is not known. */
  changesFrom(key: string | undefined): TemplateChanges | undefined {
    const { templates, target, injectorLabels } = this;
    const from = key === undefined ? undefined : templates.get(key);
    if (key === undefined || !from) return undefined;
    if (!this.changes.has(key)) {
      const rules = { ...this.desired.options, injectorLabels };
      this.changes.set(key, templateChangesOf(from, target.template, rules));
    }
    return this.changes.get(key);
  }
}
