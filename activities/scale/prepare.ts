import { milliseconds } from '../../core/api/duration.js';
import { KEYS } from '../../core/api/keys.js';
import { Refusal } from '../../core/api/refusal.js';
import { scaleRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { nameOf } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import { suspensionOf } from '../../core/hold/retention.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { Pod, StatefulSet } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { selectorQuery } from '../../core/objects/selector.js';
import { uidsCreatedSince } from '../../core/planner/initial-state.js';
import type { Scaling } from '../../core/planner/scaling.js';
import { consentOf, consentTo, requireConfirmed } from '../../core/volumes/claims.js';
import { requireRights } from '../../kube/rights.js';
import { readWorkload } from '../../kube/workloads.js';
import { type RequestOrigin, firstResult } from '../consent.js';
import { optionsOfRun, policiesOf } from '../run-options.js';
import type { Runtime } from '../runtime.js';
import { listClaims } from '../volumes/claims.js';
import { lossesAt } from './claim-losses.js';

/** Checks a request to scale. Writes nothing. */
export async function prepareScale(
  runtime: Runtime,
  input: unknown,
  origin?: RequestOrigin,
): Promise<Scaling> {
  const { kube } = runtime;
  const request = parse(scaleRequest, input, 'scale request');
  const { target, replicas: to } = request;
  const { namespace } = target;
  const { scales, resource } = adapterFor(target.kind);
  if (!scales) throw new Refusal(`${nameOf(target)} has no replicas: it runs a pod on each node.`);
  await requireRights(kube, [
    ...['get', 'watch', 'patch'].map((verb) => ({ verb, resource, namespace })),
    ...['list', 'watch'].map((verb) => ({ verb, resource: 'pods' as const, namespace })),
  ]);
  // A Deployment can be read as a StatefulSet here: it has `replicas` and `selector` too, and the
  // other fields that are used are optional.
  const workload = await readWorkload<StatefulSet>(kube, target);
  const owner = workload.metadata.ownerReferences?.find(({ controller }) => controller);
  if (owner && !request.allowOwned) {
    throw new Refusal(
      `${nameOf(target)} is controlled by ${owner.kind} ${owner.name}, which may set its replicas back. Scale that instead, or set allowOwned (--allow-owned).`,
    );
  }

  const { options } = optionsOfRun(runtime, { workload }, await policiesOf(runtime, namespace), {
    run: 'scale',
    written: { timeout: request.timeout },
    // Scaling uses no option of the workload but `timeout`. If the request has one, a workload with
    // invalid options can still be scaled.
    ignoreWorkloadOptions: request.ignoreWorkloadOptions || request.timeout !== undefined,
  });
  const { deleted, kept } = await lossesAt(kube, target.kind, workload, to);
  if (Object.keys(deleted).length > 0 && (kept.length > 0 || suspensionOf(workload))) {
    await requireRights(kube, [{ verb: 'delete', resource: 'persistentvolumeclaims', namespace }]);
  }
  const from = workload.spec.replicas ?? 1;
  const firstRun = to < from ? await firstResult<Scaling>(origin?.askedIn) : undefined;
  if (Object.keys(deleted).length > 0) {
    const consent = firstRun
      ? consentTo(firstRun.claims)
      : consentOf(request, await listClaims(kube, namespace), origin?.startedAt);
    requireConfirmed(deleted, consent);
  }

  const since = await kube.serverTime();
  const labelSelector = selectorQuery(workload.spec.selector);
  const pods = await kube.list<Pod>(path('pods', namespace), { labelSelector });
  return {
    target,
    from,
    to,
    timeoutMs: milliseconds(options.timeout),
    start: firstRun?.start ?? { id: 'scale', since, olderPods: uidsCreatedSince(since, pods) },
    askedIn: origin?.askedIn,
    claims: deleted,
    notes: kept.length > 0 ? [`The claims of ${listOf(kept)} are kept (${KEYS.keepVolumes}).`] : [],
  };
}
