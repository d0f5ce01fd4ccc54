import { fingerprint } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import { replaceRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { nameOf } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import { activeHold, holderAdapterOf } from '../../core/holders/index.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { Pod } from '../../core/objects/objects.js';
import { templateKey } from '../../core/objects/template.js';
import { initialDesiredState } from '../../core/planner/initial-state.js';
import { planPods } from '../../core/planner/plan-pods.js';
import { PlannerInput } from '../../core/planner/planner-input.js';
import { warningsOf } from '../../core/preview/warnings.js';
import { consentOf } from '../../core/volumes/claims.js';
import { requireRights, writeRights } from '../../kube/rights.js';
import { firstResult } from '../consent.js';
import { pinPolicyFor } from '../pins/rollout.js';
import { optionsOfRun } from '../run-options.js';
import type { Runtime } from '../runtime.js';
import { claimsToDrop } from '../volumes/claims.js';
import { restoreSnapshot } from '../volumes/replace-statefulset.js';
import { type Prepared, initialStatusOf, usesOf } from './prepared.js';
import {
  type Caller,
  newStart,
  refuseAnothers,
  refuseBadHooksAndChecks,
  refuseOwned,
  withFreshState,
} from './request-context.js';

/** Replacing changes no template, so it needs no hold, and leaves one that it finds as it is. */
export async function prepareReplace(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Prepared> {
  const { kube } = runtime;
  const request = parse(replaceRequest, input, 'request');
  const {
    target,
    pods: names,
    volumes,
    deleteClaims,
    claimUids,
    podUids,
    ignoreWorkloadOptions,
    ...written
  } = request;
  const firstRun = await firstResult<Prepared>(caller.askedIn);
  if (volumes === 'fresh' && !adapterFor(target.kind).stableNames) {
    throw new Refusal(`The pods of a ${target.kind} have no claims of their own to make fresh.`);
  }
  await restoreSnapshot(runtime, target);
  return withFreshState(runtime, target, async (cluster, policies) => {
    const { workload } = cluster;
    refuseAnothers(runtime, cluster, target);
    const {
      options,
      optionsFrom,
      notes: onOptions,
    } = optionsOfRun(runtime, cluster, policies, {
      run: 'replace',
      written,
      ignoreWorkloadOptions,
      kept: caller.options,
    });
    refuseOwned(cluster, target, options.allowOwned);
    const hold = activeHold(target.kind, cluster);
    const { slots } = holderAdapterOf(target.kind, cluster).layout(cluster, {
      key: templateKey(workload.spec.template),
      hold,
      vacated: [],
    });
    const namedPods = (): Pod[] =>
      [...new Set(names)].map((name) => {
        const pod = slots.find((slot) => slot.name === name)?.pod;
        if (!pod) throw new Refusal(`${nameOf(target)} has no pod ${name}.`);
        if (podUids && Object.hasOwn(podUids, name) && podUids[name] !== pod.metadata.uid) {
          throw new Refusal(`${name} has been replaced since the request was made.`);
        }
        return pod;
      });
    const pods = firstRun ? [] : namedPods();
    const pins = await pinPolicyFor(kube, target, options.pin);
    await refuseBadHooksAndChecks(runtime, options, target, workload.spec.template);
    await requireRights(kube, writeRights(target, { claims: volumes === 'fresh' }));
    const claims =
      volumes === 'fresh' && !firstRun
        ? await claimsToDrop(kube, workload, pods, (present) =>
            consentOf({ deleteClaims, claimUids }, present, caller.startedAt),
          )
        : {};
    const uids = Object.fromEntries(pods.map(({ metadata }) => [metadata.name, metadata.uid]));
    // After a reset, only the pods and claims of the first run count, not later ones of the same
    // name.
    const purpose = firstRun?.desired.purpose ?? { kind: 'replace', pods: uids, claims };
    const start = firstRun?.desired.start ?? (await newStart(runtime, cluster, caller.rollout));
    const desired = initialDesiredState(cluster, {
      target,
      purpose,
      options,
      rollout: caller.rollout,
      start,
    });
    const plan = planPods(new PlannerInput(cluster, { ...desired, pin: pins.policy }, hold));
    await requireRights(kube, writeRights(target, usesOf(plan)));
    const memo = {
      target,
      reason: options.reason,
      change: `replace ${listOf(names)}`,
      request: fingerprint({
        ...request,
        deleteClaims: undefined,
        claimUids: undefined,
        reason: undefined,
      }),
    };
    const notes = [...onOptions, ...warningsOf(plan.input, plan.slotStates, [])];
    return {
      ...initialStatusOf(plan, firstRun !== undefined),
      memo,
      optionsFrom,
      notes,
      recordsPins: pins.record !== 'never',
    };
  });
}
