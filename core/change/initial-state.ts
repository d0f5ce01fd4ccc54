import { guardOf } from '../guard/role.js';
import type { Pod } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import type { DesiredState } from '../progress/desired-state.js';
import type { Lineage } from '../stored/hold.js';

/** The UIDs of terminating pods are stored in the hold, which has to stay small. */
const MOST_TERMINATING = 200;

/** The lineage of a run that starts at `since`, by the API server's clock. */
export function lineageAt(since: number, pods: Pod[], id: string): Lineage {
  const terminating = pods.filter(({ metadata }) => metadata.deletionTimestamp);
  return {
    id,
    since,
    elders: uidsCreatedSince(since, pods),
    terminating: terminating.slice(0, MOST_TERMINATING).map(({ metadata }) => metadata.uid),
  };
}

export function uidsCreatedSince(since: number, pods: Pod[]): string[] {
  return pods
    .filter(({ metadata }) => Date.parse(metadata.creationTimestamp) >= since)
    .map(({ metadata }) => metadata.uid);
}

export function initialDesiredState(
  { workload }: ClusterState,
  request: Pick<DesiredState, 'target' | 'purpose' | 'options' | 'rollout' | 'lineage'>,
): DesiredState {
  return {
    ...request,
    template: templateKey(workload.spec.template),
    guarded: guardOf(workload) && true,
    pin: 'None',
    mode: 'end',
    rollingBack: false,
    partitions: ['100%'],
    retriedAt: 0,
    hooks: {},
    unresponsiveNodes: [],
    vacated: [],
    unconfirmed: [],
    versions: {},
  };
}
