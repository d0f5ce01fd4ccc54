import type { Options } from '../../core/api/spec.js';
import {
  type Disrupter,
  type DisruptionVerdict,
  disruptionInput,
  verdictOnDisruption,
} from '../../core/disruption/verdict.js';
import { hookProblem } from '../../core/hooks/hooks.js';
import type { Answers, ClusterState } from '../../core/kinds/cluster-state.js';
import type { Pod } from '../../core/objects/objects.js';
import { readManaged } from '../../core/options/managed.js';
import { countedPolicies } from '../../core/options/policy-reading.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import { type HookState, hasMembers } from '../../core/progress/hook-calls.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import { askForTurn, fenceRollout, giveTurnBack } from '../hooks/turn.js';
import { ask } from '../reconcile/ask-members.js';
import { policiesOf } from '../run-options.js';
import type { Runtime } from '../runtime.js';

/** The roles and then the precondition, and both once more if the answers have grown old meanwhile. */
const MOST_QUESTIONS = 4;

/** A managed StatefulSet's members, as the webhook and the workflow `disruption` ask them. */
export class Members {
  private answers?: Answers;

  private constructor(
    private readonly runtime: Runtime,
    private readonly informer: WorkloadInformer,
    readonly options: Options,
    private readonly hooks: Record<string, HookState>,
  ) {}

  /** Undefined unless the workload is managed, with valid options that give it members. */
  static async of(
    runtime: Runtime,
    informer: WorkloadInformer,
    hooks: Record<string, HookState> = {},
  ): Promise<Members | undefined> {
    await informer.followGuard().ready;
    const policies = countedPolicies(await policiesOf(runtime, informer.target.namespace));
    const cluster = informer.cluster();
    const { policyQueues } = runtime.policy;
    const options = cluster && readManaged({ ...cluster, policies, policyQueues })?.options;
    return options && hasMembers(options)
      ? new Members(runtime, informer, options, hooks)
      : undefined;
  }

  get cluster(): ClusterState {
    const cluster = this.informer.cluster();
    if (!cluster) throw new NoSuchWorkload(this.informer.target);
    return { ...cluster, answers: this.answers };
  }

  /** Why its hooks can never pass, as when the worker may not run commands. */
  get problem(): string | undefined {
    const { spec } = this.cluster.workload.spec.template;
    return hookProblem(this.options, spec, { ...this.runtime.policy, taskQueue: '' });
  }

  async leads({ metadata }: Pod): Promise<boolean> {
    this.answers ??= await ask(this.runtime, this.input(), { kind: 'roles' });
    return this.answers.members.get(metadata.uid)?.role === 'Leader';
  }

  /** Asks the pods what the planner needs to know. */
  async verdictOn(pod: Pod, by: Disrupter): Promise<DisruptionVerdict> {
    for (let asked = 0; ; asked++) {
      const input = this.input();
      const now = this.informer.pods.items.get(pod.metadata.uid) ?? pod;
      const verdict = verdictOnDisruption(input, now, by);
      if (verdict.kind !== 'wait' || !verdict.question || asked === MOST_QUESTIONS) return verdict;
      this.answers = await ask(this.runtime, input, verdict.question);
    }
  }

  /**
   * Takes the turn for `ms`, and asks everything again, since only now can nobody else change the
   * answers. It keeps the turn only if the verdict is still of the expected kind.
   */
  async confirm(
    pod: Pod,
    by: Disrupter,
    expected: DisruptionVerdict['kind'],
    ms: number,
  ): Promise<DisruptionVerdict> {
    const { kube } = this.runtime;
    let verdict: DisruptionVerdict | undefined;
    try {
      await askForTurn(kube, this.informer, pod, { by, until: Date.now() + ms });
      await Promise.all([fenceRollout(kube, this.informer), this.informer.refreshWorkload()]);
      this.answers = undefined;
      return (verdict = await this.verdictOn(pod, by));
    } finally {
      if (verdict?.kind !== expected) await giveTurnBack(kube, this.informer, pod, by);
    }
  }

  private input(): PlannerInput {
    return disruptionInput(this.informer.target, this.cluster, this.options, this.hooks);
  }
}
