import { droppedFieldWarnings } from '../../core/dropped-fields.js';
import { same } from '../../core/fingerprint.js';
import { type Hold, storedHold, strategyToHandBack } from '../../core/hold.js';
import { disrupts } from '../../core/method.js';
import { describeChange, staleOf } from '../../core/plan.js';
import { Refusal } from '../../core/refusal.js';
import { type Spec, parseSpec, specFingerprint } from '../../core/spec.js';
import { nameOf } from '../../core/target.js';
import { imagesOf, keyOf } from '../../core/template.js';
import { warningsOf } from '../../core/warnings.js';
import { readWatched } from '../../core/watched.js';
import type { Tracker } from '../cluster/tracker.js';
import { disown } from '../engine/field-ownership.js';
import { sceneOf } from '../engine/world.js';
import type { Snapshot } from '../kinds/adapter.js';
import { holdAnnotation, patchOf } from '../kinds/edit.js';
import { adapterFor, strategyOf } from '../kinds/index.js';
import { pinPolicyFor } from '../pins/rollout.js';
import type { Runtime } from '../runtime.js';
import { checkSafety, clearPrePull } from '../safety/index.js';
import { clearSnapshot, planReshape } from '../volumes/reshape.js';
import { admissionOf, webhooksOver } from './admission.js';
import { certainFailure, nodesThatLosePods } from './certain-failures.js';
import { type Wanted, dryRun, resolveChange } from './change.js';
import { type Draft, draft, earlierHold, editOf, holdFor, whyTooLarge } from './draft.js';
import { type Prepared, pictureOf, usesOf } from './prepared.js';
import { requireRights, writeRights } from './rights.js';
import { type Caller, goalOf, newLineage, refuseOwned, withFresh } from './survey.js';
import { watchedWarnings } from './watched.js';

export interface Proposal extends Draft, Pick<Prepared, 'reshape' | 'recordsPins'> {
  wanted: Wanted;
  warnings: string[];
  /** Why the rollout must not start, although it can be planned. */
  refusal?: string;
  /** The workload is as it should be, and so is every pod. */
  done: boolean;
}

/** Works out everything that a rollout would do. `plan` shows it, and `rollout` does it. */
export async function propose(
  runtime: Runtime,
  tracker: Tracker,
  snapshot: Snapshot,
  spec: Spec,
  caller: Caller,
  byWorker = false,
): Promise<Proposal> {
  const { kube } = runtime;
  const { target, change = {}, ...options } = spec;
  const { workload: live } = snapshot;
  refuseOwned(snapshot, target, options.allowOwned);
  const earlier = earlierHold(target, live, caller.lastHold);
  const wanted = await resolveChange(kube, {
    target,
    change,
    snapshot,
    hold: earlier,
    startedAt: caller.startedAt,
  });
  const { template } = wanted.workload.spec;
  const [admission, webhooks, lineage, pins, reshape] = await Promise.all([
    admissionOf(kube, target, snapshot, template, earlier?.good ?? live.spec.template),
    webhooksOver(kube, live.spec.template, template),
    earlier?.lineage ?? newLineage(runtime, snapshot, caller.rollout),
    pinPolicyFor(kube, target, options.pin),
    Object.keys(wanted.reshaped).length > 0 ? planReshape(kube, live, wanted.reshaped) : undefined,
    checkSafety(runtime, options, template),
  ]);

  const watched = readWatched(live)?.options;
  const podsOnly =
    byWorker || (watched && !spec.change && (!earlier || earlier.podsOnly)) || undefined;
  const purpose = { kind: 'rollout', group: watched?.group } as const;
  const present = goalOf(target, purpose, options, snapshot, caller, lineage);
  const aimed = { ...present, template: keyOf(template), pin: pins.policy };
  const edit = editOf(aimed, live, wanted.workload);
  const hold = holdFor(aimed, snapshot, wanted, earlier, {
    admitted: admission.admitted,
    injectorLabels: webhooks.injectorLabels,
    podsOnly,
  });
  const strategies = [hold.strategy, strategyToHandBack(hold)];
  const goal = { ...aimed, request: { template: aimed.template, strategies } };
  const { write, scene } = draft(tracker, snapshot, goal, edit, hold);

  const unchanged = Object.values(edit).every((part) => Object.keys(part).length === 0);
  const untouched =
    unchanged &&
    !earlier &&
    !storedHold(live) &&
    same(strategyToHandBack(hold), strategyOf(target.kind, live));
  const done =
    untouched &&
    sceneOf(tracker, snapshot, { ...goal, purpose: { kind: 'rollout' } }, undefined).survey.decision
      .kind === 'reached';
  const { standings } = scene.survey;
  const removal = await nodesThatLosePods(kube, scene, live.spec.template);
  const disrupting = staleOf(standings).some(({ method }) => disrupts(method));
  const warnings = [
    ...(removal ? [removal] : []),
    ...warningsOf(scene.context, standings, webhooks.deletionWatchers),
    ...((disrupting && adapterFor(target.kind).warnings?.(write.hold)) || []),
    ...(admission.warning ? [admission.warning] : []),
    ...droppedFieldWarnings(spec.change, template),
    ...(reshape?.warnings ?? []),
    ...(byWorker ? [] : watchedWarnings(live, spec, !unchanged)),
  ];
  const refusal =
    removal && !options.allowRemoval && !byWorker
      ? `${removal} If that is what you want, set allowRemoval (--allow-removal).`
      : ((await certainFailure(kube, scene, admission.newPodRejection)) ??
        (done ? undefined : whyTooLarge(live, write)));
  return { write, scene, wanted, warnings, refusal, done, reshape, recordsPins: pins.record };
}

export async function prepareRollout(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Prepared> {
  const spec = parseSpec(input);
  const { target } = spec;
  await clearSnapshot(runtime, target);
  return withFresh(runtime, target, async (tracker, snapshot) => {
    const proposal = await propose(runtime, tracker, snapshot, spec, caller);
    const { scene, write, reshape, recordsPins } = proposal;
    if (proposal.refusal) throw new Refusal(proposal.refusal);
    const { template } = scene.context.world.target;
    const from = write.hold.podsOnly ? write.hold.good : snapshot.workload.spec.template;
    const memo = {
      ...{ target, request: specFingerprint(spec), template: keyOf(template), reason: spec.reason },
      ...{ fallback: keyOf(write.hold.good), change: describeChange(from, template) },
    };
    const prepared = { ...pictureOf(scene), memo, notes: proposal.warnings, reshape };
    await clearPrePull(runtime, target);
    if (proposal.done && !reshape) {
      await disown(runtime.kube, target);
      return { ...prepared, notes: [], done: `${nameOf(target)} is up to date` };
    }

    await requireRights(runtime.kube, writeRights(target, usesOf(scene)));
    const annotations = { ...write.edit.annotations, ...holdAnnotation(write.hold) };
    await dryRun(runtime.kube, target, patchOf(snapshot.workload, { ...write.edit, annotations }));
    const images = newImages(write.hold, imagesOf(template));
    const prePull = spec.prePull && images.length > 0 ? { template, images } : undefined;
    const previous = adapterFor(target.kind)
      .versions(snapshot)
      .find(({ key }) => key === memo.fallback && key !== memo.template);
    return { ...prepared, write, prePull, recordsPins, previousRevision: previous?.number };
  });
}

function newImages({ good }: Hold, images: Record<string, string>): string[] {
  const old = Object.values(imagesOf(good));
  return [...new Set(Object.values(images))].filter((image) => !old.includes(image));
}
