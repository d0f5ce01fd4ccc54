import { KEYS } from '../../../core/api/keys.js';
import type { Kind } from '../../../core/api/target.js';
import type { ClusterState } from '../../../core/kinds/cluster-state.js';
import { plan } from '../../../core/planner/plan.js';
import { resultOf } from '../../../core/planner/result.js';
import { parseHold } from '../../../core/stored/hold-annotation.js';
import { type ClusterOptions, type DesiredOptions, RUN, clusterOf, desiredOf } from './builders.js';

/** Matches no pod statuses, so that every one is reported. */
const NOTHING_KNOWN = { slots: [], all: -1, rest: -1 };

/** The planner's answer as the workflow gets it, and the request that an activity would send. */
export function planOn(cluster: ClusterState, changes: DesiredOptions = {}, run = RUN) {
  const { kind, spec } = cluster.workload;
  const output = plan(cluster, desiredOf(kind as Kind, changes, spec.template), run);
  const { report, ...result } = resultOf(output, NOTHING_KNOWN);
  const { next } = result;
  const { request } = output;
  const operations = Array.isArray(request?.body) ? request.body : [];
  const patch = Object.fromEntries(operations.map(({ path, value }) => [path, value]));
  return {
    ...result,
    pods: report?.rows,
    /** Such as `patch app-2`. */
    podWrites:
      next.kind === 'writePods' ? next.actions.map(({ verb, pod }) => `${verb} ${pod}`) : [],
    request,
    /** Such as `PATCH replicasets/app-old`. */
    sends: request && `${request.method} ${request.path.split('/namespaces/default/')[1]}`,
    /** The values of the request's JSON patch, by path. */
    patch,
    /** The hold that the request writes. */
    hold: parseHold(patch['/metadata/annotations']?.[KEYS.hold]).value,
  };
}

export function planFor(kind: Kind, cluster: ClusterOptions = {}, desired: DesiredOptions = {}) {
  return planOn(clusterOf(kind, cluster), desired);
}
