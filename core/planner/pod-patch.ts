import type { Pod, Resources } from '../objects/objects.js';
import { statusOf } from '../objects/pod.js';
import { merged } from '../objects/resources.js';
import { containerNamed, containerPatch, mapValues } from '../objects/template.js';
import { type PodRecord, recordOf, withRecord } from '../stored/pod-record.js';
import { type InPlaceMethod, type Method, disrupts } from '../update/method.js';
import { replacementOf } from '../update/restart-check.js';
import type { PlannerInput } from './planner-input.js';
import { restartChecksOf } from './update-progress.js';

/** The part of a pod's record that is still true, as the start of its next one. */
export function carriedRecord(input: PlannerInput, pod: Pod, budgets: string[] = []): PodRecord {
  const record = recordOf(pod) ?? {};
  const by = input.desired.start.id;
  const unconfirmed = restartChecksOf(input, pod).filter(([, { kind }]) => kind !== 'replaced');
  const containers = Object.entries(record.containers ?? {}).filter(([name]) =>
    unconfirmed.some(([other]) => other === name),
  );
  const reserved = [...new Set([...(record.budgets ?? []), ...budgets])];
  return {
    ...(record.by === by && record),
    by,
    runs: record.runs,
    resize: record.resize,
    containers:
      record.by === by && containers.length > 0 ? Object.fromEntries(containers) : undefined,
    budgets: reserved.length > 0 ? reserved : undefined,
    ...(reserved.length > 0 && { open: true, settled: undefined }),
  };
}

function withDisruption(input: PlannerInput, record: PodRecord): PodRecord {
  const open = record.open || input.needsMoreThanReady || undefined;
  return { ...record, disrupted: true, settled: undefined, open };
}

/** The one write that changes a pod, labels it as updated and records what it replaces. */
export function updatePatch(
  input: PlannerInput,
  pod: Pod,
  method: Method,
  budgets: string[],
): { metadata: object; spec: object } {
  const { target, cluster } = input;
  const edit = method.kind === 'InPlace' ? method.edit : undefined;
  let record: PodRecord = {
    ...carriedRecord(input, pod, budgets),
    runs: target.key,
    resize: undefined,
    refreshed: undefined,
  };
  if (method.kind === 'InPlace' && disrupts(method)) {
    const replaced = method.restarts.map(
      (name) => [name, replacementOf(pod, name, cluster.observationOf(pod), input)] as const,
    );
    const containers = { ...record.containers, ...Object.fromEntries(replaced) };
    record = withDisruption(input, { ...record, containers });
  }
  const added = edit?.tolerations ?? [];
  return {
    metadata: {
      labels: { ...edit?.labels, ...input.layout.labels },
      annotations: { ...edit?.annotations, ...withRecord(record) },
    },
    spec: {
      ...containerPatch(
        pod.spec,
        mapValues(edit?.images ?? {}, (image) => ({ image })),
      ),
      tolerations: added.length > 0 ? [...(pod.spec.tolerations ?? []), ...added] : undefined,
    },
  };
}

/** Any change of a pod has its kubelet refresh its mounted ConfigMaps and Secrets. */
export function refreshRecord(input: PlannerInput, pod: Pod): PodRecord {
  return { ...carriedRecord(input, pod), refreshed: { for: input.target.key, at: input.now } };
}

/** Written before a resize, since the resize subresource takes no annotation. */
export function resizeRecord(
  input: PlannerInput,
  pod: Pod,
  method: InPlaceMethod,
  budgets: string[],
): PodRecord {
  const ids = method.resizeRestarts.map(
    (name) => [name, statusOf(pod, name)?.containerID ?? ''] as const,
  );
  const resize = {
    for: input.target.key,
    at: input.now,
    generation: (pod.metadata.generation ?? 0) + 1,
    resources: withEarlierResize(pod, method.edit.resources),
    restarts: Object.fromEntries(ids),
  };
  const record = { ...carriedRecord(input, pod, budgets), resize };
  return ids.length > 0 ? withDisruption(input, record) : record;
}

/** The amounts of an unfinished resize stay in the record, so that a rollback undoes them too. */
function withEarlierResize(pod: Pod, next: Record<string, Resources>): Record<string, Resources> {
  const earlier = mapValues(recordOf(pod)?.resize?.resources ?? {}, (named, name) => {
    const present = containerNamed(pod.spec, name)?.resources;
    const kept = (side: 'requests' | 'limits'): Record<string, string> =>
      Object.fromEntries(
        Object.entries(present?.[side] ?? {}).filter(([key]) => named[side]?.[key]),
      );
    return merged({ requests: kept('requests'), limits: kept('limits') }, next[name]);
  });
  return { ...next, ...earlier };
}

/** Records that the pod's update is complete, for workers that did not watch it. */
export function settledRecord({ desired }: PlannerInput, pod: Pod): PodRecord {
  const { runs, by = desired.start.id, disrupted } = recordOf(pod) ?? {};
  return { runs, by, disrupted, settled: true };
}
