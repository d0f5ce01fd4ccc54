import { same } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { Options } from '../api/spec.js';
import { type Delta, diff } from '../objects/diff.js';
import { hasDigest } from '../objects/image.js';
import type { Container, Template, Toleration } from '../objects/objects.js';
import { RESIZABLE } from '../objects/resources.js';
import { matchesAny } from '../objects/selector.js';
import {
  allContainers,
  containerNamed,
  isSidecar,
  longRunningContainers,
  withoutRevisionMarks,
} from '../objects/template.js';
import type { Change } from '../reasons/change.js';
import {
  type Reader,
  type Source,
  configCopiesOf,
  envReadersOf,
  initConfigOf,
  volumeReadersOf,
} from './field-readers.js';
import { RELOAD_ANNOTATIONS, isReloadVariable, readersOfMarked } from './reload-marks.js';

type ChangeRules = Pick<
  Options,
  'liveAnnotations' | 'restartAnnotations' | 'skipInit' | 'keepEmptyDirs'
> & {
  /** Labels that decide what admission webhooks add to a new pod. */
  injectorLabels: string[];
};

/** What any pod of one template needs in order to run another. */
export interface TemplateChanges {
  from: Template;
  /** A null removes the key. */
  labels: Record<string, string | null>;
  annotations: Record<string, string | null>;
  tolerations: Toleration[];
  images: string[];
  resources: string[];
  /** The pod also gets the requests and limits that admission has raised since it was created. */
  takesAdmitted?: boolean;
  /** The change asks containers to read their config again. */
  reloads?: boolean;
  /**
   * Containers that must start again even with the same image. `byResize`: a resize that restarts
   * them will do.
   */
  restarts: { container: string; change: Change; byResize?: boolean }[];
  /** What no running pod can be given, and the option that would lift it, if any. */
  blockers: { change: Change; option?: LiftingOption; name?: string }[];
}

type LiftingOption = 'annotation' | 'skipInit' | 'keepEmptyDirs';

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
  const changes: TemplateChanges = {
    from,
    labels: {},
    annotations: {},
    tolerations: [],
    images: [],
    resources: [],
    restarts: [],
    blockers: [],
  };
  const deltas = diff(withoutRevisionMarks(from), withoutRevisionMarks(to));
  for (const delta of deltas) {
    const [root, field, name] = delta.at;
    if (root === 'metadata' && name && (field === 'labels' || field === 'annotations')) {
      changes[field][name] = (delta.to as string | undefined) ?? null;
      addMetadata(changes, field, name, to, rules);
    } else if (root === 'metadata') {
      // Of a template's other metadata, controllers copy only this to their pods.
      if (field === 'finalizers') block(changes, { kind: 'podField', path: delta.path });
    } else if (name && (field === 'containers' || field === 'initContainers')) {
      addContainer(changes, delta, to, rules);
    } else if (field === 'tolerations') {
      const [before, after] = [from.spec?.tolerations ?? [], to.spec?.tolerations ?? []];
      changes.tolerations = missingFrom(before, after);
      if (missingFrom(after, before).length > 0) block(changes, { kind: 'removedToleration' });
    } else if (field !== 'serviceAccount') {
      // serviceAccount is an old alias that always changes with serviceAccountName.
      block(changes, { kind: 'podField', path: delta.path.replace(/^spec\./, '') });
    }
  }
  if (Object.hasOwn(changes.annotations, KEYS.restartedAt)) blockMovingTags(changes, to);
  for (const key of deltas.length > 0 ? REVISION_LABELS : []) {
    const readers = envReadersOf(to.spec, readsField(`metadata.labels['${key}']`));
    addReaders(changes, readers, { kind: 'label', key }, to);
  }
  return changes;
}

/**
 * The names that this option would have to list, in order to lift the blockers that it can lift.
 */
export function liftedBy(option: LiftingOption, { blockers }: TemplateChanges): string[] {
  const names = blockers.flatMap((each) => (each.option === option ? (each.name ?? []) : []));
  return [...new Set(names)];
}

export function missingFrom(present: Toleration[], wanted: Toleration[]): Toleration[] {
  return wanted.filter((toleration) => !present.some((other) => same(other, toleration)));
}

function block(changes: TemplateChanges, change: Change): void {
  changes.blockers.push({ change });
}

function addMetadata(
  changes: TemplateChanges,
  field: 'labels' | 'annotations',
  key: string,
  to: Template,
  rules: ChangeRules,
): void {
  const kind = field === 'labels' ? 'label' : 'annotation';
  const change: Change = key === KEYS.restartedAt ? { kind: 'restart' } : { kind, key };
  const path = `metadata.${field}['${key}']`;
  const readers = envReadersOf(to.spec, readsField(path));
  const fileReaders = volumeReadersOf(to.spec, readsField(path, `metadata.${field}`));
  addReaders(changes, [...readers, ...fileReaders], change, to);
  if (field === 'labels') {
    if (matchesAny([...INJECTOR_LABELS, ...rules.injectorLabels], key)) {
      block(changes, { kind: 'readByWebhook', change });
    }
  } else if (matchesAny(FIXED_ANNOTATIONS, key)) {
    block(changes, change);
  } else if (
    matchesAny([KEYS.restartedAt, ...RELOAD_ANNOTATIONS, ...rules.restartAnnotations], key)
  ) {
    addReload(changes, change, to, rules);
  } else if (readers.length === 0 && !matchesAny(rules.liveAnnotations, key)) {
    changes.blockers.push({ change, option: 'annotation', name: key });
  }
}

/**
 * With `imagePullPolicy: Always`, people restart a container to get the newest image of its tag. A
 * restart in place would keep the present digest, so the pod is recreated.
 */
function blockMovingTags(changes: TemplateChanges, to: Template): void {
  for (const { name, image = '', imagePullPolicy } of longRunningContainers(to.spec)) {
    if (imagePullPolicy !== 'Always' || hasDigest(image) || changes.images.includes(name)) continue;
    block(changes, { kind: 'movingTag', container: name });
  }
}

/**
 * A changed checksum does not say which config has changed. A restart in place misses config that
 * only an init container reads, or of which a container has kept a copy.
 */
function addReload(
  changes: TemplateChanges,
  change: Change,
  to: Template,
  { skipInit, keepEmptyDirs = [] }: ChangeRules,
): void {
  const running = longRunningContainers(to.spec);
  changes.reloads = true;
  changes.restarts.push(...running.map(({ name }) => ({ container: name, change })));
  const initConfig = initConfigOf(to.spec);
  for (const container of allContainers(to.spec)) {
    const { name } = container;
    const option = running.includes(container) ? 'keepEmptyDirs' : 'skipInit';
    if ({ keepEmptyDirs, skipInit }[option].includes(name)) continue;
    const config = initConfig.find((each) => each.container === name)?.initOnly ?? [];
    const volumes = configCopiesOf(to.spec, container);
    if (config.length + volumes.length === 0) continue;
    const cause: Change =
      config.length > 0
        ? { kind: 'initOnlyConfig', change, container: name, config }
        : { kind: 'configCopy', change, container: name, volumes };
    changes.blockers.push({ change: cause, option, name });
  }
}

/**
 * Reloader marks only the first container that reads the config, so the others are looked up. If
 * none is found, any may read it through the API.
 */
function addReloadVariable(
  changes: TemplateChanges,
  variable: string,
  to: Template,
  rules: ChangeRules,
): void {
  const change: Change = { kind: 'reloaded', variable };
  const readers = readersOfMarked(to.spec, variable);
  const running = longRunningContainers(to.spec);
  const inits = readers.filter((reader) => !running.includes(reader));
  if (readers.length === 0) return addReload(changes, change, to, rules);
  changes.reloads = true;
  for (const { name } of inits.filter((init) => !rules.skipInit.includes(init.name))) {
    const cause: Change = { kind: 'readByInit', change, container: name };
    changes.blockers.push({ change: cause, option: 'skipInit', name });
  }
  // Any container may use what an init container has made of the config.
  for (const container of inits.length > 0 ? running : readers) {
    const { name } = container;
    changes.restarts.push({ container: name, change });
    const volumes = readers.includes(container) ? configCopiesOf(to.spec, container) : [];
    if (volumes.length === 0 || rules.keepEmptyDirs?.includes(name)) continue;
    const cause: Change = { kind: 'configCopy', change, container: name, volumes };
    changes.blockers.push({ change: cause, option: 'keepEmptyDirs', name });
  }
}

function readsField(...paths: string[]): (source: Source) => boolean {
  return ({ fieldRef }) => paths.includes(fieldRef?.fieldPath ?? '');
}

function addContainer(
  changes: TemplateChanges,
  delta: Delta,
  to: Template,
  rules: ChangeRules,
): void {
  const [, list, name = '', field, side, resource = ''] = delta.at;
  const container = containerNamed(to.spec, name);
  const runsOnce = list === 'initContainers' && !(container && isSidecar(container));
  if (!field) {
    const kind = delta.to ? 'addedContainer' : 'removedContainer';
    block(changes, { kind, container: name, init: runsOnce });
  } else if (field === 'image' && runsOnce && !rules.skipInit.includes(name)) {
    const change: Change = { kind: 'initImage', container: name };
    changes.blockers.push({ change, option: 'skipInit', name });
  } else if (field === 'image') {
    changes.images.push(name);
  } else if (
    field === 'resources' &&
    side !== 'claims' &&
    !runsOnce &&
    RESIZABLE.includes(resource)
  ) {
    if (!changes.resources.includes(name)) changes.resources.push(name);
    // A request that is left out follows the limit.
    const follows = side === 'limits' && !container?.resources?.requests?.[resource];
    const changed = (follows ? ['limits', 'requests'] : [side]).map((s) => `${s}.${resource}`);
    const reads = ({ resourceFieldRef: read }: Source, reader: Container): boolean =>
      changed.includes(read?.resource ?? '') && (read?.containerName || reader.name) === name;
    const readers = [...envReadersOf(to.spec, reads), ...volumeReadersOf(to.spec, reads)];
    addReaders(
      changes,
      readers,
      { kind: 'resources', container: name, resources: [resource] },
      to,
      true,
    );
  } else if (field === 'env' && isReloadVariable(side ?? '')) {
    addReloadVariable(changes, side ?? '', to, rules);
  } else if (field === 'env') {
    addEnv(changes, name, runsOnce, delta.at[4]);
  } else {
    const path = delta.path.slice(`spec.${list}[${name}].`.length);
    block(changes, { kind: 'containerField', container: name, init: runsOnce, path });
  }
}

/** Variables often change together, so a container has one blocker that names them all. */
function addEnv(changes: TemplateChanges, container: string, init: boolean, name?: string): void {
  const names = name === undefined ? [] : [name];
  for (const { change } of changes.blockers) {
    if (change.kind !== 'env' || change.container !== container) continue;
    change.names = [...new Set([...change.names, ...names])];
    return;
  }
  block(changes, { kind: 'env', container, init, names });
}

function addReaders(
  changes: TemplateChanges,
  readers: Reader[],
  cause: Change,
  to: Template,
  byResize = false,
): void {
  for (const { container, through } of readers) {
    const isRunning = longRunningContainers(to.spec).includes(container);
    const fileKind = isRunning ? 'readBySubPath' : 'readByInit';
    const kind = through === 'env' ? 'readByEnv' : fileKind;
    const change: Change = { kind, change: cause, container: container.name };
    if (isRunning) changes.restarts.push({ container: container.name, change, byResize });
    else block(changes, change);
  }
}
