import type { Target } from '../../core/api/target.js';
import { guardOf } from '../../core/guard/role.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import type { Action } from '../../core/managed/actions.js';
import type { Cached, Observed, Runs } from '../../core/managed/observed.js';
import { templateKey } from '../../core/objects/template.js';
import type { Informers } from '../../kube/informers/informers.js';
import type { RequeueAfter } from '../work-queue.js';
import { PodWatch } from './pod-watch.js';
import { Schedule } from './schedule.js';
import type { SignalAnswer } from './status.js';

const PODS_PER_MS = 5;

/** What a worker keeps of one workload between reconciles. Losing it, as at a restart, is harmless. */
export class Memory {
  readonly schedule = new Schedule();
  readonly pods: PodWatch;
  /** The run's answer to the Rollout object's latest signal. */
  answer?: SignalAnswer;
  /** A Temporal Update that has failed keeps its ID, so each attempt needs another. */
  failedDeliveries = 0;
  /**
   * Something has happened to a guarded workload that only its pods would show. They are watched
   * until a decision has seen them at this time or later.
   */
  watchPodsUntil?: number;
  private template?: string;
  private outdated?: string;

  constructor(
    readonly target: Target,
    informers: Informers,
    podsChanged: () => void,
  ) {
    this.pods = new PodWatch(informers, target, podsChanged);
  }

  get isEmpty(): boolean {
    return !this.pods.isOpen && this.template === undefined;
  }

  /** A large workload changes many times a second, and each decision reads all of its pods. */
  get gatherChangesMs(): number {
    return this.pods.count / PODS_PER_MS;
  }

  dueOf(actions: Action[]): Action[] {
    const now = Date.now();
    return actions.filter((action) => this.schedule.dueAt(action) <= now);
  }

  /** Actions that were due at `decidedAt` need no timer: they are done, or in Temporal's queue. */
  nextDueIn(actions: Action[], decidedAt: number): RequeueAfter {
    const times = [...actions.map((each) => this.schedule.dueAt(each)), this.watchPodsUntil ?? 0];
    const next = Math.min(...times.filter((time) => time > decidedAt));
    return next === Infinity ? undefined : Math.max(0, next - Date.now());
  }

  watchPods(isNeeded: boolean, { cluster, guard, role, now }: Observed): void {
    const hasSeenThem = cluster && guard && now >= (this.watchPodsUntil ?? 0);
    if (hasSeenThem || !role) this.watchPodsUntil = undefined;
    if (isNeeded || this.watchPodsUntil !== undefined) this.pods.open();
    else this.pods.close();
  }

  /** Pods and summaries come from different informers, and count only if they agree on the spec. */
  clusterFor(cached: Cached, cluster = this.pods.cluster()): ClusterState | undefined {
    const { uid, generation } = cached.workload.metadata;
    const own = cluster?.workload.metadata;
    if (!cluster || own?.uid !== uid || own.generation !== generation) return undefined;
    const { role, policies, policyQueues } = cached;
    return { ...cluster, guard: guardOf(cluster.workload, role), policies, policyQueues };
  }

  /** The last rollout, if this worker has seen the workload lose that rollout's template. */
  outdatedRunId({ workload }: Cached, known: Runs | undefined): string | undefined {
    if (!known) return this.outdated;
    const template = templateKey(workload.spec.template);
    const { runId, state, memo } = known.lastRollout ?? {};
    const hadIt = this.template !== undefined && this.template === memo?.template;
    if (hadIt && this.template !== template) this.outdated = runId;
    // The template came back before the run was superseded, so the run goes on.
    if (state === 'Running' && memo?.template === template) this.outdated = undefined;
    this.template = template;
    return this.outdated;
  }
}
