import { timestamp } from '../../core/api/duration.js';
import { budgetsFor } from '../../core/kinds/disruption-budgets.js';
import type { DisruptionBudget, Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { allowedBy, reservedAt } from '../../core/planner/budget.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';

type Entries = Record<string, string | null>;

const ATTEMPTS = 8;

/**
 * Kubernetes charges a PodDisruptionBudget only for evictions. For a restart in place this makes
 * the entry that an eviction would make, so that a drain at the same moment is turned down.
 */
export class Reservations {
  /** The resourceVersion of the latest write. */
  version?: string;

  constructor(
    private readonly kube: Kube,
    private readonly budgets: DisruptionBudget[],
  ) {}

  namesFor(pod: Pod): string[] {
    return budgetsFor(this.budgets, pod).map(({ metadata }) => metadata.name);
  }

  /** Returns the pods that have a place in every budget over them. */
  async take(pods: Pod[]): Promise<Pod[]> {
    const refused = new Set<Pod>();
    for (const index of this.budgets.keys()) {
      let turnedDown: Pod[] = [];
      await this.update(
        index,
        pods.filter((pod) => !refused.has(pod)),
        (budget, covered) => {
          const lacking = covered.filter(({ metadata }) => !reservedAt(budget, metadata.name));
          turnedDown = lacking.slice(Math.max(0, allowedBy(budget)));
          return entriesFor(
            covered.filter((pod) => !turnedDown.includes(pod)),
            now(),
          );
        },
      );
      for (const pod of turnedDown) refused.add(pod);
    }
    await this.release([...refused]);
    return pods.filter((pod) => !refused.has(pod));
  }

  /** For pods that are down already, so it does not check what the budget allows. */
  async renew(pods: Pod[]): Promise<void> {
    for (const index of this.budgets.keys()) {
      await this.update(index, pods, (_budget, covered) => entriesFor(covered, now()));
    }
  }

  /** The disruption controller then counts anew what is allowed. */
  async release(pods: Pod[]): Promise<void> {
    for (const index of this.budgets.keys()) {
      const reserved = (budget: DisruptionBudget): Pod[] =>
        pods.filter((pod) => reservedAt(budget, pod.metadata.name));
      await this.update(index, pods, (budget) => entriesFor(reserved(budget), null));
    }
  }

  private async update(
    index: number,
    pods: Pod[],
    change: (budget: DisruptionBudget, covered: Pod[]) => Entries,
  ): Promise<void> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const budget = this.budgets[index] as DisruptionBudget;
      const { namespace, name, resourceVersion } = budget.metadata;
      const disruptedPods = change(
        budget,
        pods.filter((pod) => budgetsFor([budget], pod).length > 0),
      );
      if (Object.keys(disruptedPods).length === 0) return;
      const added = Object.entries(disruptedPods).filter(
        ([pod, at]) => at && !reservedAt(budget, pod),
      );
      const disruptionsAllowed = Math.max(
        0,
        (budget.status?.disruptionsAllowed ?? 0) - added.length,
      );
      const patch = {
        metadata: { resourceVersion },
        status: { disruptedPods, disruptionsAllowed },
      };
      const status = path('poddisruptionbudgets', namespace, name, 'status');
      const written = await unless([404, 409], this.kube.patch<DisruptionBudget>(status, patch));
      const latest =
        written ??
        (await this.kube.find<DisruptionBudget>(path('poddisruptionbudgets', namespace, name)));
      if (!latest) return;
      this.budgets[index] = latest;
      this.version = latest.metadata.resourceVersion;
      if (written) return;
    }
    throw new Error(`PodDisruptionBudget ${this.budgets[index]?.metadata.name} keeps changing`);
  }
}

function now(): string {
  return timestamp(Date.now());
}

function entriesFor(pods: Pod[], at: string | null): Entries {
  return Object.fromEntries(pods.map(({ metadata }) => [metadata.name, at]));
}
