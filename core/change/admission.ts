import type { Target } from '../api/target.js';
import { EVICTION_WEBHOOK } from '../disruption/role.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import type { LabelSelector, Template } from '../objects/objects.js';
import { withRequests } from '../objects/resources.js';
import { selects } from '../objects/selector.js';
import { allContainers, mapValues } from '../objects/template.js';
import type { Drift } from '../stored/drift.js';
import type { Admitted } from '../stored/hold.js';

export interface Admission {
  admitted: Admitted;
  /** Absent if no dry run could be made. */
  drift?: Drift;
  /** Why no dry run could be made. */
  warning?: string;
  /** Why no pod may be recreated, although the change is not the cause. */
  newPodRejection?: string;
}

/**
 * An ordinal that no workload has. It is a prime, so a webhook that picks a zone or shard by
 * ordinal modulo some count gives it another one than pod 0.
 */
const SIBLING_NUMBER = '1000003';

/** The pod that the controller would create from this template. */
export function newPodOf(target: Target, cluster: ClusterState, template: Template): Template {
  const adapter = adapterFor(target.kind);
  const { workload } = cluster;
  const { labels, ownerReferences } = adapter.podMetadata(cluster);
  const metadata = {
    generateName: `${ownerReferences?.[0]?.name ?? target.name}-`,
    labels: { ...template.metadata?.labels, ...labels },
    annotations: template.metadata?.annotations,
    ownerReferences,
  };
  const spec = adapter.podSpec(workload, template);
  const subdomain = 'serviceName' in workload.spec ? workload.spec.serviceName : spec?.subdomain;
  return { metadata, spec: spec && { ...spec, subdomain } };
}

/**
 * The same pod as it would be at another ordinal or revision: with another name and other labels.
 */
export function siblingOf(target: Target, cluster: ClusterState, pod: Template): Template {
  const adapter = adapterFor(target.kind);
  const name = `${target.name.slice(0, 55).replace(/\.$/, '')}-${SIBLING_NUMBER}`;
  const own = mapValues(adapter.podMetadata(cluster).labels ?? {}, (value) =>
    value.startsWith(`${target.name}-`) ? name : SIBLING_NUMBER,
  );
  const hostname = adapter.stableNames ? name : pod.spec?.hostname;
  return {
    metadata: { ...pod.metadata, name, labels: { ...pod.metadata?.labels, ...own } },
    spec: pod.spec && { ...pod.spec, hostname },
  };
}

/** The images and resources of a pod that admission has passed or, with no dry run, of a template. */
export function admittedIn({ spec }: Template): Admitted {
  return Object.fromEntries(
    allContainers(spec).map(({ name, image = '', resources }) => [
      name,
      { image, resources: withRequests(resources) },
    ]),
  );
}

export interface Webhook {
  name: string;
  objectSelector?: LabelSelector;
  rules?: { operations?: string[]; resources?: string[] }[];
}

export interface Webhooks {
  /** Labels whose change would change which mutating webhooks see a new pod. */
  injectorLabels: string[];
  /** Others' webhooks that watch these pods' deletions or evictions. */
  deletionWatchers: string[];
}

/** Which admission webhooks matter to a change from one template to another. */
export function webhooksAffecting(
  mutating: Webhook[],
  validating: Webhook[],
  from: Template,
  to: Template,
): Webhooks {
  const intercepts = ({ rules = [] }: Webhook, operation: string, resource: string): boolean =>
    rules.some(
      ({ operations, resources }) =>
        resources?.includes(resource) &&
        operations?.some((each) => each === operation || each === '*'),
    );
  const selectsPodsOf = ({ objectSelector = {} }: Webhook, { metadata }: Template): boolean =>
    selects(objectSelector, metadata?.labels);
  const injectorLabels = mutating
    .filter(
      (hook) =>
        intercepts(hook, 'CREATE', 'pods') && selectsPodsOf(hook, from) !== selectsPodsOf(hook, to),
    )
    .flatMap(({ objectSelector: { matchLabels = {}, matchExpressions = [] } = {} }) => [
      ...Object.keys(matchLabels),
      ...matchExpressions.map(({ key }) => key),
    ]);
  const deletionWatchers = [...mutating, ...validating]
    .filter(
      (hook) =>
        (intercepts(hook, 'DELETE', 'pods') || intercepts(hook, 'CREATE', 'pods/eviction')) &&
        selectsPodsOf(hook, from),
    )
    .map(({ name }) => name)
    .filter((name) => name !== EVICTION_WEBHOOK);
  return { injectorLabels, deletionWatchers };
}
