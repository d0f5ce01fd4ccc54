import { consentOf } from '../../core/claims.js';
import { fingerprint } from '../../core/fingerprint.js';
import type { Pod } from '../../core/objects.js';
import { Refusal } from '../../core/refusal.js';
import { replaceRequest } from '../../core/requests.js';
import { parse } from '../../core/schema.js';
import { options as optionsSchema } from '../../core/spec.js';
import { nameOf } from '../../core/target.js';
import { keyOf } from '../../core/template.js';
import { warningsOf } from '../../core/warnings.js';
import { some } from '../../core/words.js';
import { type Asked, firstResult } from '../consent.js';
import { sceneOf } from '../engine/world.js';
import { adapterFor, holdOn } from '../kinds/index.js';
import { pinPolicyFor } from '../pins/rollout.js';
import type { Runtime } from '../runtime.js';
import { checkSafety } from '../safety/index.js';
import { claimsToDrop } from '../volumes/claims.js';
import { type Prepared, pictureOf, usesOf } from './prepared.js';
import { requireRights, writeRights } from './rights.js';
import { type Caller, goalOf, newLineage, refuseOwned, withFresh } from './survey.js';

/** Replacing changes no template, so it needs no hold, and leaves one that it finds as it is. */
export async function prepareReplace(
  runtime: Runtime,
  input: unknown,
  caller: Caller & Asked,
): Promise<Prepared> {
  const { kube } = runtime;
  const request = parse(replaceRequest, input, 'request');
  const { target, pods: names, volumes, deleteClaims, claimUids, podUids, ...given } = request;
  const first = await firstResult<Prepared>(caller.askedIn);
  const options = optionsSchema.parse(given);
  const adapter = adapterFor(target.kind);
  if (volumes === 'fresh' && !adapter.stableNames) {
    throw new Refusal(`The pods of a ${target.kind} have no claims of their own to make fresh.`);
  }
  return withFresh(runtime, target, async (tracker, snapshot) => {
    const { workload } = snapshot;
    refuseOwned(snapshot, target, options.allowOwned);
    const hold = holdOn(target.kind, workload);
    const { slots } = adapter.layout(snapshot, {
      key: keyOf(workload.spec.template),
      hold,
      vacated: [],
    });
    const podsToGo = (): Pod[] =>
      [...new Set(names)].map((name) => {
        const pod = slots.find((slot) => slot.name === name)?.pod;
        if (!pod) throw new Refusal(`${nameOf(target)} has no pod ${name}.`);
        if (podUids && Object.hasOwn(podUids, name) && podUids[name] !== pod.metadata.uid)
          throw new Refusal(`${name} has been replaced since the request was made.`);
        return pod;
      });
    const pods = first ? [] : podsToGo();
    const pins = await pinPolicyFor(kube, target, options.pin);
    await checkSafety(runtime, options, workload.spec.template);
    await requireRights(kube, writeRights(target, { claims: volumes === 'fresh' }));
    const claims =
      volumes === 'fresh' && !first
        ? await claimsToDrop(kube, workload, pods, (present) =>
            consentOf({ deleteClaims, claimUids }, present, caller.startedAt),
          )
        : {};
    const uids = Object.fromEntries(pods.map(({ metadata }) => [metadata.name, metadata.uid]));
    // A reset goes on with the very pods and claims of the first run, and takes no successor.
    const purpose = first?.goal.purpose ?? { kind: 'replace', pods: uids, claims };
    const lineage = first?.goal.lineage ?? (await newLineage(runtime, snapshot, caller.rollout));
    const goal = goalOf(target, purpose, options, snapshot, caller, lineage);
    const scene = sceneOf(tracker, snapshot, { ...goal, pin: pins.policy }, hold);
    await requireRights(kube, writeRights(target, usesOf(scene)));
    const memo = {
      ...{ target, reason: options.reason, change: `replace ${some(names)}` },
      request: fingerprint({
        ...request,
        deleteClaims: undefined,
        claimUids: undefined,
        reason: undefined,
      }),
    };
    const notes = warningsOf(scene.context, scene.survey.standings, []);
    return { ...pictureOf(scene), memo, notes, recordsPins: pins.record };
  });
}
