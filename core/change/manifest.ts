import { KEYS } from '../api/keys.js';
import { Refusal } from '../api/refusal.js';
import { type Target, nameOf } from '../api/target.js';
import { OPERATOR_FIELDS, adapterFor, fieldsOf } from '../kinds/index.js';
import { patchOf } from '../kinds/object-edit.js';
import type { Template } from '../objects/objects.js';
import { allContainers, containerNamed, without } from '../objects/template.js';
import { GENERATED_ANNOTATIONS, specOf, splitImmutable } from './fields.js';
import type { ChangeRequest, PartialWorkload, PreparedPatch } from './request.js';
import { setRestartedAt } from './template.js';

export function refuseAnotherWorkload(target: Target, manifest: PartialWorkload): void {
  const { name, namespace } = manifest.metadata ?? {};
  if (
    manifest.kind !== target.kind ||
    name !== target.name ||
    (namespace || target.namespace) !== target.namespace
  ) {
    throw new Refusal(
      `The manifest is of ${String(manifest.kind)} ${String(name)}${namespace ? ` in ${String(namespace)}` : ''}, not of ${nameOf(target)}.`,
    );
  }
}

/** Turns a manifest into a JSON patch that replaces the workload's spec. */
export function prepareManifest(request: ChangeRequest, manifest: PartialWorkload): PreparedPatch {
  const { target, cluster } = request;
  const { labels, annotations } = manifest.metadata ?? {};
  const { immutable, strategyField } = adapterFor(target.kind);
  const { mutable, immutableFields } = splitImmutable(request, specOf('manifest', manifest), true);
  const live = fieldsOf(cluster.workload);
  // A manifest that was exported while the workload was held has the hold's strategy, not its own.
  const setsStrategy = [KEYS.hold, KEYS.parked].every((key) => annotations?.[key] === undefined);
  const kept = [...immutable, ...OPERATOR_FIELDS].filter((field) => field in live);
  const spec = {
    ...without(mutable, ...OPERATOR_FIELDS),
    ...Object.fromEntries(kept.map((field) => [field, live[field]])),
  };
  if (!setsStrategy) spec[strategyField] = live[strategyField];
  const metadata = patchOf(cluster.workload, {
    labels,
    annotations: annotations && without(annotations, ...GENERATED_ANNOTATIONS),
  });
  const body = [...metadata, { op: 'replace', path: '/spec', value: spec }];
  return { body, immutableFields, setsStrategy };
}

/**
 * Keeps, as kubectl apply does, the live values that the manifest omits and whose loss would
 * disrupt every pod.
 */
export function keepOmitted(resolved: Template, written: Template, live: Template): void {
  const restartedAt = live.metadata?.annotations?.[KEYS.restartedAt];
  if (restartedAt && !resolved.metadata?.annotations?.[KEYS.restartedAt]) {
    setRestartedAt(resolved, restartedAt);
  }
  // The default imagePullPolicy depends on the tag, so going from latest to a version would change
  // it.
  for (const container of allContainers(resolved.spec)) {
    const before = containerNamed(live.spec, container.name)?.imagePullPolicy;
    if (before && !containerNamed(written.spec, container.name)?.imagePullPolicy) {
      container.imagePullPolicy = before;
    }
  }
}
