import { same } from '../api/fingerprint.js';
import type { Options } from '../api/spec.js';
import { listOf } from '../api/text.js';
import { type Delta, diff } from '../kube/diff.js';
import type { Container, Resources, Template, Toleration } from '../kube/objects.js';
import { RESIZABLE } from '../kube/resources.js';
import { matchesAny } from '../kube/selector.js';
import {
  containerNamed,
  isSidecar,
  longRunningContainers,
  withoutRevisionMarks,
} from '../kube/template.js';
import { KEYS } from '../stored/keys.js';
import {
  type Reader,
  type Source,
  envReadersOf,
  initConfigOf,
  volumeReadersOf,
} from './field-readers.js';

export type ChangeRules = Pick<Options, 'liveAnnotations' | 'restartAnnotations' | 'skipInit'> & {
  /** Labels that decide what admission webhooks add to a new pod. */
  injectorLabels: string[];
};

/** What any pod of one template needs in order to run another. */
export interface TemplateChanges {
  /** A null removes the key. */
  labels: Record<string, string | null>;
  annotations: Record<string, string | null>;
  tolerations: Toleration[];
  images: string[];
  resources: string[];
  /** What the old template gave each container in `resources`. */
  oldResources: Record<string, Resources>;
  /** The change asks every container to read its config again. */
  reloads?: boolean;
  /** Containers that must start again although their image may be the same. */
  restarts: { container: string; why: string; byResize?: boolean }[];
  /** What no running pod can be given, and the option that would lift it, if any. */
  blockers: { why: string; option?: 'annotation' | 'skipInit'; name?: string }[];
}

const INJECTOR_LABELS = [
  'sidecar.istio.io/*',
  'istio.io/rev',
  'linkerd.io/inject',
  'kuma.io/sidecar-injection',
  'azure.workload.identity/use',
  'admission.datadoghq.com/*',
];

/** The API server lets no running pod change these. */
const FIXED_ANNOTATIONS = ['container.apparmor.security.beta.kubernetes.io/*'];

/** A StatefulSet's or DaemonSet's pod gets new values for these with any new template. */
const REVISION_LABELS = ['controller-revision-hash', 'pod-template-generation'];

export function templateChangesOf(
  from: Template,
  to: Template,
  rules: ChangeRules,
): TemplateChanges {
  const needs: TemplateChanges = {
    ...{ labels: {}, annotations: {}, tolerations: [] },
    ...{ images: [], resources: [], oldResources: {}, restarts: [], blockers: [] },
  };
  const deltas = diff(withoutRevisionMarks(from), withoutRevisionMarks(to));
  for (const delta of deltas) {
    const [root, field, name] = delta.at;
    if (root === 'metadata' && name && (field === 'labels' || field === 'annotations')) {
      needs[field][name] = (delta.to as string | undefined) ?? null;
      addMetadata(needs, field, name, to, rules);
    } else if (root === 'metadata') {
      // Of a template's other metadata, controllers copy only this to their pods.
      if (field === 'finalizers') needs.blockers.push({ why: delta.path });
    } else if (name && (field === 'containers' || field === 'initContainers')) {
      addContainer(needs, delta, to, rules);
    } else if (field === 'tolerations') {
      const [before, after] = [from.spec?.tolerations ?? [], to.spec?.tolerations ?? []];
      needs.tolerations = missingFrom(before, after);
      if (missingFrom(after, before).length > 0)
        needs.blockers.push({ why: 'a removed toleration' });
    } else if (field !== 'serviceAccount') {
      // serviceAccount is an old alias that always changes with serviceAccountName.
      needs.blockers.push({ why: delta.path.replace(/^spec\./, '') });
    }
  }
  for (const name of needs.resources)
    needs.oldResources[name] = containerNamed(from.spec, name)?.resources ?? {};
  for (const key of deltas.length > 0 ? REVISION_LABELS : []) {
    const readers = envReadersOf(to.spec, readsField(`metadata.labels['${key}']`));
    addReaders(needs, readers, `label ${key}`, to);
  }
  return needs;
}

export function missingFrom(present: Toleration[], wanted: Toleration[]): Toleration[] {
  return wanted.filter((toleration) => !present.some((other) => same(other, toleration)));
}

function addMetadata(
  needs: TemplateChanges,
  field: 'labels' | 'annotations',
  key: string,
  to: Template,
  rules: ChangeRules,
): void {
  const why = key === KEYS.restartedAt ? 'a restart' : `${field.slice(0, -1)} ${key}`;
  const path = `metadata.${field}['${key}']`;
  const readers = envReadersOf(to.spec, readsField(path));
  const fileReaders = volumeReadersOf(to.spec, readsField(path, `metadata.${field}`));
  addReaders(needs, [...readers, ...fileReaders], why, to);
  if (field === 'labels') {
    if (matchesAny([...INJECTOR_LABELS, ...rules.injectorLabels], key)) {
      needs.blockers.push({ why: `${why}, which an admission webhook reads` });
    }
  } else if (matchesAny(FIXED_ANNOTATIONS, key)) {
    needs.blockers.push({ why });
  } else if (key === KEYS.restartedAt || matchesAny(rules.restartAnnotations, key)) {
    addReload(needs, why, to, rules);
  } else if (readers.length === 0 && !matchesAny(rules.liveAnnotations, key)) {
    needs.blockers.push({ why, option: 'annotation', name: key });
  }
}

/** A checksum does not say which config changed, so it may be one that only an init container reads. */
function addReload(
  needs: TemplateChanges,
  why: string,
  to: Template,
  { skipInit }: ChangeRules,
): void {
  needs.reloads = true;
  needs.restarts.push(
    ...longRunningContainers(to.spec).map(({ name }) => ({ container: name, why })),
  );
  for (const { container: name, alone } of initConfigOf(to.spec)) {
    if (alone.length === 0 || skipInit.includes(name)) continue;
    const cause = `${why}, and only init container ${name} reads ${listOf(alone)}`;
    needs.blockers.push({ why: cause, option: 'skipInit', name });
  }
}

function readsField(...paths: string[]): (source: Source) => boolean {
  return ({ fieldRef }) => paths.includes(fieldRef?.fieldPath ?? '');
}

function addContainer(
  needs: TemplateChanges,
  delta: Delta,
  to: Template,
  rules: ChangeRules,
): void {
  const [, list, name = '', field, side, resource = ''] = delta.at;
  const container = containerNamed(to.spec, name);
  const runsOnce = list === 'initContainers' && !(container && isSidecar(container));
  const label = runsOnce ? `init container ${name}` : name;
  if (!field) {
    const noun = runsOnce ? label : `container ${name}`;
    needs.blockers.push({ why: `${delta.to ? 'new' : 'removed'} ${noun}` });
  } else if (field === 'image' && runsOnce && !rules.skipInit.includes(name)) {
    needs.blockers.push({ why: `image of ${label}`, option: 'skipInit', name });
  } else if (field === 'image') {
    needs.images.push(name);
  } else if (
    field === 'resources' &&
    side !== 'claims' &&
    !runsOnce &&
    RESIZABLE.includes(resource)
  ) {
    if (!needs.resources.includes(name)) needs.resources.push(name);
    // A request that is left out follows the limit.
    const follows = side === 'limits' && !container?.resources?.requests?.[resource];
    const changed = (follows ? ['limits', 'requests'] : [side]).map((s) => `${s}.${resource}`);
    const reads = ({ resourceFieldRef: read }: Source, reader: Container): boolean =>
      changed.includes(read?.resource ?? '') && (read?.containerName || reader.name) === name;
    const readers = [...envReadersOf(to.spec, reads), ...volumeReadersOf(to.spec, reads)];
    addReaders(needs, readers, `${resource} of ${name}`, to, true);
  } else {
    // Many env vars often change together, and one reason serves for all.
    const path = field === 'env' ? field : delta.path.slice(`spec.${list}[${name}].`.length);
    needs.blockers.push({ why: `${path} of ${label}` });
  }
}

function addReaders(
  needs: TemplateChanges,
  readers: Reader[],
  what: string,
  to: Template,
  byResize = false,
): void {
  for (const { container, through } of readers) {
    const lasts = longRunningContainers(to.spec).includes(container);
    const file = lasts
      ? `a subPath mount of ${container.name}`
      : `init container ${container.name}`;
    const why = `${what}, which ${through === 'env' ? `the env of ${container.name}` : file} reads`;
    if (lasts) needs.restarts.push({ container: container.name, why, byResize });
    else needs.blockers.push({ why });
  }
}
