import type { Progress } from '../../core/api/progress.js';
import { Refusal } from '../../core/api/refusal.js';
import { parseRequest, requestFingerprint } from '../../core/api/spec.js';
import { nameOf } from '../../core/api/target.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { holdAnnotation, patchOf } from '../../core/kinds/object-edit.js';
import type { Template } from '../../core/objects/objects.js';
import { imagesOf, templateKey } from '../../core/objects/template.js';
import { settingsOf } from '../../core/options/settings.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { configNotRolledBack } from '../../core/preview/config-rollback.js';
import { lateGuardNotes } from '../../core/preview/late-guard.js';
import { outdatedOf } from '../../core/preview/planned-steps.js';
import { inheritedProgress } from '../../core/progress/resume.js';
import { type Hold, NO_WRITER } from '../../core/stored/hold.js';
import { describeWanted } from '../../core/volumes/wanted.js';
import { disown } from '../../kube/field-ownership.js';
import { requireRights, writeRights } from '../../kube/rights.js';
import { clearPrePull } from '../pre-pull/clean-up.js';
import type { Runtime } from '../runtime.js';
import { restoreSnapshot } from '../volumes/replace-statefulset.js';
import { dryRun } from './change.js';
import { requireSightOfNeighbours } from './predecessors.js';
import { type Prepared, initialStatusOf, memoOf, usesOf } from './prepared.js';
import { type ResolvedRequest, propose, resolveRequest } from './propose.js';
import { prepareRepair } from './repair.js';
import {
  type Caller,
  refuseAnothers,
  refuseLiftedGuard,
  withFreshState,
} from './request-context.js';
import { ownProgress, resumeRollout } from './resume.js';
import { moveAnothersHoldToSpec } from './take-over.js';
import { viewpointOf } from './viewpoint.js';

export async function prepareRollout(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Prepared> {
  const request = parseRequest(input);
  const { target } = request;
  await restoreSnapshot(runtime, target);
  return withFreshState(runtime, target, async (cluster, policies) => {
    const resume = (progress: Progress): Promise<Prepared> =>
      resumeRollout(runtime, cluster, policies, request, caller, progress);
    const own = ownProgress(cluster, caller);
    if (own) return resume(own);
    refuseLiftedGuard(cluster, caller);
    // A run takes over once. After that, whoever takes over from it prevails.
    refuseAnothers(runtime, cluster, target, request.takeOver && !caller.holdsAgain);
    const asked = await resolveRequest(viewpointOf(runtime), cluster, policies, request, caller);
    const { spec, optionsFrom } = asked;
    if (caller.byWorker?.repairs) {
      return { ...(await prepareRepair(runtime, cluster, spec, caller)), optionsFrom };
    }
    const inherited = caller.holdsAgain ? undefined : progressLeftFor(runtime, asked);
    if (inherited?.abort !== undefined) return resume(inherited);
    const prepared = await prepareChange(runtime, cluster, asked, caller, inherited);
    // This is a write, so it comes only once the request is known to be acceptable.
    if (await moveAnothersHoldToSpec(runtime, target, cluster)) {
      return prepareRollout(runtime, input, caller);
    }
    return { ...prepared, memo: { ...prepared.memo, request: requestFingerprint(request) } };
  });
}

/** How far another workflow had come with this same rollout when it was terminated or lost. */
function progressLeftFor(
  { policy }: Runtime,
  { earlier, resolved, spec }: ResolvedRequest,
): Progress | undefined {
  if (earlier?.writer === NO_WRITER || earlier?.installation !== policy.guardName) return undefined;
  const template = templateKey(resolved.workload.spec.template);
  return inheritedProgress(earlier.progress, { template, steps: spec.steps });
}

async function prepareChange(
  runtime: Runtime,
  cluster: ClusterState,
  asked: ResolvedRequest,
  caller: Caller,
  inherited: Progress | undefined,
): Promise<Prepared> {
  const { kube } = runtime;
  const { spec, optionsFrom } = asked;
  const { target } = spec;
  const proposal = await propose(viewpointOf(runtime), cluster, asked, caller);
  const { plan, write, replacement, recordsPins } = proposal;
  if (proposal.refusal) throw new Refusal(proposal.refusal);
  const { template } = plan.input.target;
  const from = plan.input.onlyMovesPods
    ? templateLeft(plan, write.hold)
    : cluster.workload.spec.template;
  const { memo, previousRevision, configNote } = memoOf(plan, write.hold, from, template);
  const undoNote = spec.change?.revision !== undefined && configNotRolledBack(from, template);
  const wanted = describeWanted(cluster.workload);
  const prepared = {
    ...initialStatusOf(plan, inherited !== undefined),
    memo: {
      ...memo,
      reason: spec.reason,
      ...(wanted && { wanted }),
      settings: settingsOf(target.kind, { ...cluster, workload: asked.resolved.workload }),
    },
    optionsFrom,
    notes: [
      ...asked.notes,
      ...lateGuardNotes(target.kind, cluster),
      ...proposal.warnings,
      ...(undoNote ? [undoNote] : []),
    ],
    replacement,
  };
  await clearPrePull(runtime, target);
  if (proposal.done && !replacement) {
    await disown(kube, target);
    return { ...prepared, notes: [], done: `${nameOf(target)} is up to date` };
  }

  await requireRights(kube, writeRights(target, usesOf(plan)));
  await requireSightOfNeighbours(runtime, plan.input.desired);
  const images = newImages(write.hold, imagesOf(template));
  const prePull =
    spec.prePull && images.length > 0 && !inherited ? { template, images } : undefined;
  // Otherwise the write itself comes next, and the API server's answer to it is the refusal.
  const waitsBeforeWrite = prePull ?? replacement ?? write.first;
  if (waitsBeforeWrite && write.hold.holder.kind !== 'guard') {
    const annotations = { ...write.edit.annotations, ...holdAnnotation(write.hold) };
    await dryRun(kube, target, patchOf(cluster.workload, { ...write.edit, annotations }));
  }
  // The new workflow has not held the workload yet, so its progress names no template.
  const progress = inherited && { ...inherited, template: undefined };
  return { ...prepared, write, progress, prePull, recordsPins, previousRevision, configNote };
}

/** The last good template or, if that is where the pods are going, the one that they leave. */
function templateLeft({ input, slotStates }: PlannerOutput, { good }: Hold): Template {
  if (templateKey(good) !== input.target.key) return good;
  return input.templates.get(outdatedOf(slotStates)[0]?.slot.runs ?? '') ?? good;
}

function newImages({ good }: Hold, images: Record<string, string>): string[] {
  const old = Object.values(imagesOf(good));
  return [...new Set(Object.values(images))].filter((image) => !old.includes(image));
}
