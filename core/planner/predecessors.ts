import { Refusal } from '../api/refusal.js';
import { SHORT_NAMES, type Target } from '../api/target.js';
import { isFullyReady } from '../holders/index.js';
import type { ClusterState, Neighbour } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import { readManaged } from '../options/managed.js';
import type { DesiredState } from '../progress/desired-state.js';
import type { PredecessorState, StartWait } from '../reasons/wait.js';
import { handledOf } from '../stored/handled.js';
import { NO_WRITER, rejectsTemplate } from '../stored/hold.js';
import { storedHold } from '../stored/read-hold.js';

/** Helm and others write a release's objects one by one. This is how long they are given for it. */
export const SETTLING_MS = 5000;

/** An entry of `after` is a name, which stands for every kind, or as kubectl spells it, `sts/name`. */
function named(entry: string, neighbours: Neighbour[]): Neighbour[] {
  const [name, type] = entry.split('/').reverse();
  return neighbours.filter(
    ({ kind, workload }) =>
      workload.metadata.name === name &&
      (type === undefined || type === kind.toLowerCase() || type === SHORT_NAMES[kind]),
  );
}

/** The first workload of `after` that is not done yet. */
export function predecessorWaitOf(
  cluster: ClusterState,
  desired: DesiredState,
): StartWait | undefined {
  const { neighbours, now, workload: own } = cluster;
  const { settledAt = 0, options } = desired;
  if (!neighbours || !options.after?.length) return undefined;
  if (now < settledAt) return { kind: 'settling', until: settledAt };
  const others = neighbours.filter(({ workload }) => workload.metadata.uid !== own.metadata.uid);
  for (const workload of options.after) {
    const found = named(workload, others);
    const state = found.length === 0 ? 'missing' : found.map(stateOf).find(Boolean);
    if (state) return { kind: 'predecessor', workload, state };
  }
  return undefined;
}

/** Undefined if it is up to date and ready. */
function stateOf(neighbour: Neighbour): PredecessorState | undefined {
  const { kind, workload } = neighbour;
  const hold = storedHold(neighbour);
  if (rejectsTemplate(hold) || handledOf(workload)?.rejected) return 'rolledBack';
  if (hold && hold.writer !== NO_WRITER) return 'rollingOut';
  const isUpToDate = isFullyReady(kind, neighbour) && !adapterFor(kind).hasOutdatedPods(workload);
  return isUpToDate ? undefined : 'notUpToDate';
}

/** Refuses workloads that would each wait for the next. */
export function refuseCycle(target: Target, after: string[], neighbours: Neighbour[]): void {
  const isTarget = ({ kind, workload }: Neighbour): boolean =>
    kind === target.kind && workload.metadata.name === target.name;
  const visited = new Set<Neighbour>();
  const visit = (from: Neighbour | undefined, entries: string[], trail: string[]): void => {
    for (const entry of entries) {
      const found = named(entry, neighbours);
      // A bare name that two kinds share means the other one.
      for (const next of found.length > 1 ? found.filter((each) => each !== from) : found) {
        if (isTarget(next)) {
          throw new Refusal(
            `The option after makes a cycle: ${[...trail, entry].join(' after ')}.`,
          );
        }
        if (visited.has(next)) continue;
        visited.add(next);
        visit(next, readManaged(next)?.options?.after ?? [], [...trail, entry]);
      }
    }
  };
  visit(neighbours.find(isTarget), after, [target.name]);
}
