import { maxUnavailableOf } from '../../core/budget.js';
import type { Plan } from '../../core/contract.js';
import { diff } from '../../core/diff.js';
import { hintsOf } from '../../core/hints.js';
import { storedHold, strategyToHandBack } from '../../core/hold.js';
import { isFields } from '../../core/json.js';
import { KEYS } from '../../core/keys.js';
import type { Workload } from '../../core/objects.js';
import { describePlan, stepsOf } from '../../core/plan.js';
import { Refusal } from '../../core/refusal.js';
import { omissionNote } from '../../core/report.js';
import { type Spec, parseSpec } from '../../core/spec.js';
import { type Target, nameOf } from '../../core/target.js';
import { bare, keyOf } from '../../core/template.js';
import { optionsToRollOut, readWatched } from '../../core/watched.js';
import type { Snapshot } from '../kinds/adapter.js';
import { adapterFor, fieldsOf, holdOn, strategyOf } from '../kinds/index.js';
import type { Runtime } from '../runtime.js';
import { resolveChange } from './change.js';
import { podsIn } from './inspect.js';
import { type Proposal, propose } from './rollout.js';
import { type Caller, withFresh } from './survey.js';
import { givenIn } from './watched.js';

export { inspectWorkload } from './inspect.js';

const BY_WORKER =
  `This is the rollout that a worker would start, with the options in the annotation ${KEYS.watch}. ` +
  'stayput rollout takes none of them.';

export async function makePlan(runtime: Runtime, input: unknown, caller: Caller): Promise<Plan> {
  const spec = parseSpec(input);
  const { target, change } = spec;
  return withFresh(runtime, target, async (tracker, snapshot) => {
    const planFor = async (request: Spec, byWorker = false): Promise<Plan> =>
      planOf(
        target,
        snapshot,
        await propose(runtime, tracker, snapshot, request, caller, byWorker),
      );
    const applied = await appliedAtSource(runtime, spec, snapshot, caller);
    const watched = applied && readWatched(applied);
    if (!watched) return planFor(spec);
    if (!watched.options) {
      const plan = await planFor(spec);
      const warning = `No worker would start this rollout: ${watched.problem}`;
      return { ...plan, warnings: [warning, ...plan.warnings] };
    }

    const template = keyOf(applied.spec.template);
    const options = optionsToRollOut(watched.options, storedHold(snapshot.workload), template);
    // `refused` is still about this very request, since a fleet and --supersede go by it.
    const [byWorker, byCommand] = await Promise.all([
      planFor({ ...options, ...givenIn(spec), target, change }, change !== undefined).catch(caught),
      planFor(spec).catch(caught),
    ]);
    const plan = byWorker instanceof Refusal ? byCommand : byWorker;
    if (plan instanceof Refusal) throw plan;
    const differs = plan === byWorker && Object.keys(givenIn(options)).length > 0;
    return {
      ...plan,
      warnings: [...(differs ? [BY_WORKER] : []), ...plan.warnings],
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
  snapshot: Snapshot,
  { startedAt }: Caller,
): Promise<Workload | undefined> {
  if (!change) return snapshot.workload;
  if (!change.manifest) return undefined;
  const { metadata } = change.manifest;
  const annotations = isFields(metadata) ? metadata.annotations : undefined;
  const optsIn = isFields(annotations) && KEYS.watch in annotations;
  if (!optsIn && !readWatched(snapshot.workload)) return undefined;
  return (await resolveChange(kube, { target, change, snapshot, startedAt })).workload;
}

function planOf(target: Target, { workload }: Snapshot, proposal: Proposal): Plan {
  const { scene, write, wanted, warnings, reshape, done } = proposal;
  const { context, survey } = scene;
  const { strategyField } = adapterFor(target.kind);
  const earlier = holdOn(target.kind, workload);
  const side = (of: Workload, strategy: object): object => ({
    spec: { ...fieldsOf(of), template: bare(of.spec.template), [strategyField]: strategy },
  });
  const before = side(
    workload,
    earlier ? strategyToHandBack(earlier) : strategyOf(target.kind, workload),
  );
  const deltas = diff(before, side(wanted.workload, strategyToHandBack(write.hold)));
  const pods = podsIn(scene);
  const message = done ? `${nameOf(target)} is up to date` : describePlan(survey.standings);
  return {
    target,
    message: reshape ? `${reshape.summary}; ${message}` : message,
    diff: [...deltas.map(({ path, from, to }) => ({ path, from, to })), ...(reshape?.diff ?? [])],
    steps: stepsOf(context, survey.standings),
    pods,
    hints: hintsOf(context, survey.standings),
    warnings: [...warnings, ...omissionNote(pods.length, survey.standings.length)],
    maxUnavailable: maxUnavailableOf(context),
    surge: context.world.surges ? context.world.surge : undefined,
    refused: proposal.refusal,
  };
}
