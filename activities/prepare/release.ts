import { fingerprint } from '../../core/fingerprint.js';
import { storedHold, strategyToHandBack } from '../../core/hold.js';
import { KEYS } from '../../core/keys.js';
import type { Workload } from '../../core/objects.js';
import { Refusal } from '../../core/refusal.js';
import { releaseRequest } from '../../core/requests.js';
import { parse } from '../../core/schema.js';
import { options } from '../../core/spec.js';
import { type Target, nameOf, spell } from '../../core/target.js';
import { some } from '../../core/words.js';
import { disown } from '../engine/field-ownership.js';
import { basisOf } from '../engine/view.js';
import { sceneOf } from '../engine/world.js';
import { conditional, holdAnnotation } from '../kinds/edit.js';
import { adapterFor, holdOn, pathOf } from '../kinds/index.js';
import type { Kube } from '../kube/client.js';
import type { Runtime } from '../runtime.js';
import { clearSnapshot } from '../volumes/reshape.js';
import { writerAfter } from './draft.js';
import { type Prepared, pictureOf, usesOf } from './prepared.js';
import { requireRights, writeRights } from './rights.js';
import { type Caller, goalOf, newLineage, withFresh } from './survey.js';

export async function prepareRelease(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Prepared> {
  const request = parse(releaseRequest, input, 'request');
  const { target, force, timeout } = request;
  await clearSnapshot(runtime, target);
  return withFresh(runtime, target, async (tracker, snapshot) => {
    const { workload } = snapshot;
    const earlier = holdOn(target.kind, workload);
    const lineage = earlier?.lineage ?? (await newLineage(runtime, snapshot, caller.rollout));
    const plain = goalOf(
      target,
      { kind: 'release', force },
      options.parse({ timeout }),
      snapshot,
      caller,
      lineage,
    );
    const goal = { ...plain, rollingBack: earlier?.rollingBack === true };
    const scene = sceneOf(tracker, snapshot, goal, earlier);
    const memo = { target, request: fingerprint(request), change: 'release' };
    const prepared = { ...pictureOf(scene), memo, notes: [] };
    if (!earlier) {
      await removeLiftedHold(runtime.kube, target, workload);
      return { ...prepared, done: `${nameOf(target)} is not held` };
    }
    const doomed = adapterFor(target.kind).wouldReplace(
      snapshot,
      scene.context.world.slots,
      strategyToHandBack(earlier),
    );
    if (doomed.length > 0 && !force) {
      throw new Refusal(
        `Its own strategy would replace ${some(doomed.map(({ name }) => name))}. ` +
          `Finish with stayput rollout ${spell(target)}, or let it with --force.`,
      );
    }
    await requireRights(runtime.kube, writeRights(target, usesOf(scene)));
    const hold = {
      ...earlier,
      rollout: caller.rollout,
      writer: writerAfter(earlier, goal),
      template: goal.template,
    };
    return { ...prepared, write: { basis: basisOf(workload), edit: {}, hold } };
  });
}

/** Removes what is left of a hold that someone has lifted in part, or damaged. */
async function removeLiftedHold(kube: Kube, target: Target, workload: Workload): Promise<void> {
  if (workload.metadata.annotations?.[KEYS.hold] !== undefined) {
    const adapter = adapterFor(target.kind);
    const lifted = storedHold(workload);
    const strategy = lifted && adapter.userStrategy?.(workload, lifted);
    const spec = strategy && { [adapter.strategyField]: strategy };
    const patch = conditional(workload, { spec, annotations: holdAnnotation(undefined) });
    await kube.patch(pathOf(target), patch, { as: 'json' });
  }
  await disown(kube, target, { before: workload });
}
