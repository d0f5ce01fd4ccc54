import type { Plan } from '../../core/api/contract.js';
import { isFields } from '../../core/api/json.js';
import { Refusal } from '../../core/api/refusal.js';
import { type Spec, parseSpec } from '../../core/api/spec.js';
import { type Target, nameOf } from '../../core/api/target.js';
import { optionsToRollOut, readWatched } from '../../core/api/watched.js';
import { activeHold, adapterFor, fieldsOf, strategyOf } from '../../core/kinds/index.js';
import { diff } from '../../core/kube/diff.js';
import type { Workload } from '../../core/kube/objects.js';
import { templateKey, withoutRevisionMarks } from '../../core/kube/template.js';
import { maxUnavailableOf } from '../../core/planner/budget.js';
import type { ClusterState } from '../../core/planner/cluster-state.js';
import { hintsOf } from '../../core/preview/hints.js';
import { describePlan, stepsOf } from '../../core/preview/planned-steps.js';
import { nonDefaultOptions } from '../../core/preview/watched-warnings.js';
import { omissionNote } from '../../core/progress/status-delta.js';
import { storedHold, strategyToHandBack } from '../../core/stored/hold.js';
import { KEYS } from '../../core/stored/keys.js';
import type { Runtime } from '../runtime.js';
import { resolveChange } from './change.js';
import { podsIn } from './inspect.js';
import { type Caller, withFreshState } from './request-context.js';
import { type Proposal, propose } from './rollout.js';

const BY_WORKER =
  `This is the rollout that a worker would start, with the options in the annotation ${KEYS.watch}. ` +
  'stayput rollout takes none of them.';

export async function makePlan(runtime: Runtime, given: unknown, caller: Caller): Promise<Plan> {
  const spec = parseSpec(given);
  const { target, change } = spec;
  return withFreshState(runtime, target, async (cluster) => {
    const planFor = async (request: Spec, byWorker = false): Promise<Plan> =>
      planOf(target, cluster, await propose(runtime, cluster, request, caller, byWorker));
    const applied = await appliedAtSource(runtime, spec, cluster, caller);
    const watched = applied && readWatched(applied);
    if (!watched) return planFor(spec);
    if (!watched.options) {
      const preview = await planFor(spec);
      const warning = `No worker would start this rollout: ${watched.problem}`;
      return { ...preview, warnings: [warning, ...preview.warnings] };
    }

    const template = templateKey(applied.spec.template);
    const options = optionsToRollOut(watched.options, storedHold(cluster.workload), template);
    // `refused` is still about this very request, since a fleet and --supersede go by it.
    const [byWorker, byCommand] = await Promise.all([
      planFor(
        { ...options, ...nonDefaultOptions(spec), target, change },
        change !== undefined,
      ).catch(caught),
      planFor(spec).catch(caught),
    ]);
    const preview = byWorker instanceof Refusal ? byCommand : byWorker;
    if (preview instanceof Refusal) throw preview;
    const differs = preview === byWorker && Object.keys(nonDefaultOptions(options)).length > 0;
    return {
      ...preview,
      warnings: [...(differs ? [BY_WORKER] : []), ...preview.warnings],
      refused: refusalIn(byCommand),
      watched: { refused: refusalIn(byWorker) },
    };
  });
}

function caught(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}

function refusalIn(outcome: Plan | Refusal): string | undefined {
  return outcome instanceof Refusal ? outcome.message : outcome.refused;
}

/** The workload as a watching worker would find it. Undefined for what only a command does. */
async function appliedAtSource(
  { kube }: Runtime,
  { target, change }: Spec,
  cluster: ClusterState,
  { startedAt }: Caller,
): Promise<Workload | undefined> {
  if (!change) return cluster.workload;
  if (!change.manifest) return undefined;
  const { metadata } = change.manifest;
  const annotations = isFields(metadata) ? metadata.annotations : undefined;
  const optsIn = isFields(annotations) && KEYS.watch in annotations;
  if (!optsIn && !readWatched(cluster.workload)) return undefined;
  return (await resolveChange(kube, { target, change, cluster, startedAt })).workload;
}

function planOf(target: Target, { workload }: ClusterState, proposal: Proposal): Plan {
  const { plan, write, wanted, warnings, reshape, done } = proposal;
  const { input, slotStates } = plan;
  const { strategyField } = adapterFor(target.kind);
  const earlier = activeHold(target.kind, workload);
  const side = (of: Workload, strategy: object): object => ({
    spec: {
      ...fieldsOf(of),
      template: withoutRevisionMarks(of.spec.template),
      [strategyField]: strategy,
    },
  });
  const before = side(
    workload,
    earlier ? strategyToHandBack(earlier) : strategyOf(target.kind, workload),
  );
  const deltas = diff(before, side(wanted.workload, strategyToHandBack(write.hold)));
  const pods = podsIn(plan);
  const message = done ? `${nameOf(target)} is up to date` : describePlan(slotStates);
  return {
    target,
    message: reshape ? `${reshape.summary}; ${message}` : message,
    diff: [...deltas.map(({ path, from, to }) => ({ path, from, to })), ...(reshape?.diff ?? [])],
    steps: stepsOf(input, slotStates),
    pods,
    hints: hintsOf(input, slotStates),
    warnings: [...warnings, ...omissionNote(pods.length, slotStates.length)],
    maxUnavailable: maxUnavailableOf(input),
    surge: input.layout.surges ? input.layout.surge : undefined,
    refused: proposal.refusal,
  };
}
