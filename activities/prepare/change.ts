import { same } from '../../core/api/fingerprint.js';
import { type Fields, isFields } from '../../core/api/json.js';
import { Refusal } from '../../core/api/refusal.js';
import { type Target, nameOf } from '../../core/api/target.js';
import type { ChangeRequest, PartialWorkload, ResolvedChange } from '../../core/change/request.js';
import { checkManifest, checkPatch } from '../../core/change/well-formed.js';
import { adapterFor, fieldsOf, pathOf } from '../../core/kinds/index.js';
import { patchOf } from '../../core/kinds/object-edit.js';
import type { Template, Workload } from '../../core/kube/objects.js';
import {
  allContainers,
  containerNamed,
  templateKey,
  without,
  withoutRevisionMarks,
} from '../../core/kube/template.js';
import { LAST_APPLIED } from '../../core/ownership/field-managers.js';
import { KEYS } from '../../core/stored/keys.js';
import type { Kube } from '../../kube/client.js';
import { hasCode, isRejection } from '../../kube/errors.js';

const RESHAPED = ['podManagementPolicy', 'volumeClaimTemplates'];
const SERVER_KEPT = [
  KEYS.hold,
  KEYS.handled,
  KEYS.retention,
  LAST_APPLIED,
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
];

/** Has the API server check and default a write, and make none. */
export async function dryRun(kube: Kube, target: Target, patch: object): Promise<Workload> {
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  const send = (body: object): Promise<Workload> =>
    kube.patch(pathOf(target), body, { query, as: Array.isArray(body) ? 'json' : 'strategic' });
  try {
    return await send(patch);
  } catch (error) {
    if (!hasCode(error, 500) && !isRejection(error)) throw error;
    // The server answers 500 to a patch that it cannot merge. In an outage an empty one fails too.
    if (hasCode(error, 500)) await send({});
    const cause = (error as Error).message.replace(
      /^.*?(strict decoding error|json: cannot)/s,
      '$1',
    );
    throw new Refusal(`The API server rejects the change: ${cause}`);
  }
}

/** What the workload would be after the change. Nothing is written. */
export async function resolveChange(kube: Kube, request: ChangeRequest): Promise<ResolvedChange> {
  const { target, change, cluster } = request;
  if (change.manifest) checkManifest(change.manifest);
  if (change.patch) checkPatch(change.patch);
  if (change.manifest) return fromManifest(kube, request, change.manifest);
  const wanted = change.patch
    ? await fromPatch(kube, request, change.patch)
    : { workload: cluster.workload, reshaped: {}, setsStrategy: false };
  const template = structuredClone(
    change.revision ? revisionOf(request) : wanted.workload.spec.template,
  );
  for (const [name, image] of Object.entries(change.images ?? {})) {
    const container = containerNamed(template.spec, name);
    const names = allContainers(template.spec).map((each) => each.name);
    if (!container)
      throw new Refusal(`${nameOf(target)} has no container ${name}. It has: ${names.join(', ')}.`);
    container.image = image;
  }
  if (change.restart) setRestartedAt(template, request.startedAt);
  if (same(template, wanted.workload.spec.template)) return wanted;
  const checked = await dryRun(kube, target, patchOf(cluster.workload, { spec: { template } }));
  const spec = { ...wanted.workload.spec, template: checked.spec.template };
  return { ...wanted, workload: { ...wanted.workload, spec } as Workload };
}

function setRestartedAt(template: Template, at: string): void {
  template.metadata = {
    ...template.metadata,
    annotations: { ...template.metadata?.annotations, [KEYS.restartedAt]: at },
  };
}

function revisionOf({ target, change, cluster, hold }: ChangeRequest): Template {
  if (change.revision === 'previous' && hold && !hold.rollingBack) return hold.good;
  const present = templateKey(cluster.workload.spec.template);
  const versions = adapterFor(target.kind)
    .versions(cluster)
    .sort((a, b) => b.number - a.number);
  const found = versions.find(({ key, number }) =>
    change.revision === 'previous' ? key !== present : number === change.revision,
  );
  if (found) return withoutRevisionMarks(found.template);
  const numbers = versions.map(({ number }) => number).reverse();
  const which =
    change.revision === 'previous' ? 'previous revision' : `revision ${change.revision}`;
  throw new Refusal(`${nameOf(target)} has no ${which}. It has: ${numbers.join(', ') || 'none'}.`);
}

function specOf(what: string, { spec = {} }: PartialWorkload): Fields {
  if (isFields(spec)) return spec;
  throw new Refusal(`The spec of the ${what} must be an object.`);
}

/** Refuses by name what can never change, and sets apart what needs a new object. */
function splitImmutable(
  { target, cluster }: ChangeRequest,
  spec: Fields,
  whole: boolean,
): { mutable: Fields; reshaped: Fields } {
  const { immutable } = adapterFor(target.kind);
  const live = fieldsOf(cluster.workload);
  const given = immutable.filter((field) => whole || field in spec);
  const fixed = given.find(
    (field) => !RESHAPED.includes(field) && !same(spec[field] || null, live[field] || null),
  );
  if (fixed) throw new Refusal(`spec.${fixed} of ${nameOf(target)} cannot be changed.`);
  const absent: Fields = { podManagementPolicy: 'OrderedReady', volumeClaimTemplates: [] };
  const reshaped = given
    .filter((field) => RESHAPED.includes(field))
    .map((field) => [field, spec[field] ?? absent[field]] as const);
  return { mutable: without(spec, ...immutable), reshaped: Object.fromEntries(reshaped) };
}

async function fromPatch(
  kube: Kube,
  request: ChangeRequest,
  patch: PartialWorkload,
): Promise<ResolvedChange> {
  const { target, cluster } = request;
  const { mutable, reshaped } = splitImmutable(request, specOf('patch', patch), false);
  if ('replicas' in mutable)
    throw new Refusal('A rollout never writes spec.replicas. Use stayput scale.');
  const other = [
    ...Object.keys(without(patch as Fields, 'apiVersion', 'kind', 'metadata', 'spec')),
    ...Object.keys(without(patch.metadata as Fields, 'name', 'namespace', 'labels', 'annotations')),
  ];
  if (other.length > 0)
    throw new Refusal(
      `A patch can change the workload's spec, labels and annotations, but not ${other.join(', ')}.`,
    );
  const workload = await dryRun(kube, target, { ...patch, spec: mutable });
  refuseScaling(request, workload, cluster.workload);
  return { workload, reshaped, setsStrategy: adapterFor(target.kind).strategyField in mutable };
}

async function fromManifest(
  kube: Kube,
  request: ChangeRequest,
  manifest: PartialWorkload,
): Promise<ResolvedChange> {
  const { target, cluster } = request;
  const { name, namespace, labels, annotations } = manifest.metadata ?? {};
  if (
    manifest.kind !== target.kind ||
    name !== target.name ||
    (namespace || target.namespace) !== target.namespace
  ) {
    throw new Refusal(
      `The manifest is of ${String(manifest.kind)} ${String(name)}${namespace ? ` in ${String(namespace)}` : ''}, not of ${nameOf(target)}.`,
    );
  }
  const { immutable, strategyField } = adapterFor(target.kind);
  const { mutable, reshaped } = splitImmutable(request, specOf('manifest', manifest), true);
  const live = fieldsOf(cluster.workload);
  // A manifest that was exported while the workload was held has the hold's strategy, not its own.
  const setsStrategy = annotations?.[KEYS.hold] === undefined;
  const kept = [...immutable, 'replicas', 'paused'].filter((field) => field in live);
  const spec = {
    ...without(mutable, 'replicas', 'paused'),
    ...Object.fromEntries(kept.map((field) => [field, live[field]])),
  };
  if (!setsStrategy) spec[strategyField] = live[strategyField];
  const metadata = patchOf(cluster.workload, {
    labels,
    annotations: annotations && without(annotations, ...SERVER_KEPT),
  });
  const workload = await dryRun(kube, target, [
    ...metadata,
    { op: 'replace', path: '/spec', value: spec },
  ]);
  refuseScaling(request, workload, cluster.workload);
  keepOmitted(workload.spec.template, mutable.template as Template, cluster.workload.spec.template);
  return { workload, reshaped, setsStrategy };
}

/** As kubectl apply does, keeps what is no part of the file and would cost every pod if lost. */
function keepOmitted(wanted: Template, written: Template, live: Template): void {
  const restartedAt = live.metadata?.annotations?.[KEYS.restartedAt];
  if (restartedAt && !wanted.metadata?.annotations?.[KEYS.restartedAt])
    setRestartedAt(wanted, restartedAt);
  // Its default follows the tag, so going from latest to a version would change it.
  for (const container of allContainers(wanted.spec)) {
    const before = containerNamed(live.spec, container.name)?.imagePullPolicy;
    if (before && !containerNamed(written.spec, container.name)?.imagePullPolicy)
      container.imagePullPolicy = before;
  }
}

function refuseScaling({ target }: ChangeRequest, wanted: Workload, live: Workload): void {
  const start = (workload: Workload): number =>
    (fieldsOf(workload).ordinals as { start?: number } | undefined)?.start ?? 0;
  if (start(wanted) === start(live)) return;
  throw new Refusal(
    `spec.ordinals of ${nameOf(target)} cannot be changed by a rollout: it would remove pods.`,
  );
}
