import { isTemporary } from '../guard/role.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import type { Pod } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { DesiredState } from '../progress/desired-state.js';
import type { HoldStart } from '../stored/hold.js';

/** The UIDs of terminating pods are stored in the hold, which has to stay small. */
const MOST_TERMINATING = 200;

/** The start of a hold that is first written at `since`, by the API server's clock. */
export function startAt(since: number, pods: Pod[], id: string): HoldStart {
  const terminating = pods.filter(({ metadata }) => metadata.deletionTimestamp);
  return {
    id,
    since,
    olderPods: uidsCreatedSince(since, pods),
    terminating: terminating.slice(0, MOST_TERMINATING).map(({ metadata }) => metadata.uid),
  };
}

export function uidsCreatedSince(since: number, pods: Pod[]): string[] {
  return pods
    .filter(({ metadata }) => Date.parse(metadata.creationTimestamp) >= since)
    .map(({ metadata }) => metadata.uid);
}

export function initialDesiredState(
  { workload, guard }: ClusterState,
  request: Pick<DesiredState, 'target' | 'purpose' | 'options' | 'rollout' | 'start'>,
): DesiredState {
  return {
    ...request,
    template: templateKey(workload.spec.template),
    holder: guard
      ? { kind: 'guard', writesSpec: false, temporary: isTemporary(guard) || undefined }
      : { kind: 'spec' },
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
