import type { Heartbeats } from '../activities/heartbeats.js';
import { GuardAdmission } from './guard-admission.js';
import { GuardProbe } from './guard-probe.js';
import { GuardWatches } from './guard-watches.js';
import { unblockControllers } from './guarded-pods.js';
import { rollOutGuarded } from './guarded-rollouts.js';
import { keepGuards } from './guards.js';
import { healGuarded } from './healing.js';
import { recordPins } from './pin-recorder.js';
import { sweepPrePullPods } from './pre-pull-sweeper.js';
import { openGates } from './readiness-gates.js';
import { watchReplaceLabels } from './replace-label.js';
import { ReplicaSetWatches } from './replicaset-watches.js';
import { keepRolloutObjects } from './rollout-objects.js';
import { RolloutWatches } from './rollout-watches.js';
import type { RunNews } from './run-news.js';
import { retrySilentWaits } from './silent-waits.js';
import type { ClusterContext, ControllerContext } from './start-workflow.js';
import { watchTemplates } from './on-delete-rollouts.js';
import { WorkloadWatches } from './workloads.js';

export interface ControllerOptions {
  watch: boolean;
  guard: boolean;
  probeNamespace?: string;
}

/** What watches the cluster outside any workflow. */
export class Controllers {
  private readonly running: { stop(): void }[] = [];
  private readonly workloads: WorkloadWatches;
  private readonly guarding?: { guards: GuardWatches; admission: GuardAdmission };
  private onConnected: (context: ControllerContext) => void = () => undefined;

  /** Starts those that stand in for Kubernetes, since they must not wait for Temporal. */
  constructor(
    base: ClusterContext,
    private readonly options: ControllerOptions,
  ) {
    const { runtime, log } = base;
    const guards = options.watch && options.guard ? new GuardWatches(runtime, log) : undefined;
    const replicaSets = guards && new ReplicaSetWatches(runtime, log);
    const workloads = (this.workloads = new WorkloadWatches(runtime, log, guards, replicaSets));
    const context = { ...base, workloads };
    const connected = new Promise<ControllerContext>((resolve) => (this.onConnected = resolve));
    // Even with --no-watch: a new pod with the gate would never become ready.
    this.running.push(workloads, openGates(context, connected));
    if (!guards || !replicaSets) return;

    const { kube, policy } = runtime;
    const namespace = options.probeNamespace ?? policy.namespaces?.[0] ?? kube.connection.namespace;
    const where = { namespace, installation: policy.guardName };
    const probe = new GuardProbe(kube, where, log, () => workloads.notifyAll());
    const admission = new GuardAdmission(guards, probe);
    this.guarding = { guards, admission };
    this.running.push(guards, replicaSets, admission);
    this.running.push(unblockControllers(context), healGuarded({ ...context, admission }));
  }

  /** Starts the others. */
  connect(base: ControllerContext, news: RunNews, heartbeats: Heartbeats): void {
    const { workloads, guarding } = this;
    const { watch, guard } = this.options;
    const { runtime, log } = base;
    const rollouts = new RolloutWatches(runtime, log, (target) => workloads.notifyAll({ target }));
    const context = { ...base, workloads, rollouts };
    this.onConnected(base);
    this.running.push(
      rollouts,
      retrySilentWaits(context, heartbeats),
      sweepPrePullPods(context),
      recordPins(context),
      keepRolloutObjects({ ...context, watch, guard }, news),
    );
    if (watch) this.running.push(watchTemplates(context), watchReplaceLabels(context));
    if (!guarding) return;
    this.running.push(
      keepGuards({ ...context, ...guarding }),
      rollOutGuarded({ ...context, ...guarding }),
    );
  }

  stop(): void {
    for (const controller of this.running.splice(0).reverse()) controller.stop();
  }
}
