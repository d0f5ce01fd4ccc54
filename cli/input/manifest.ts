import { type Fields, isFields } from '../../core/api/json.js';
import { Refusal } from '../../core/api/refusal.js';
import { objectName } from '../../core/api/schema.js';
import {
  API_VERSIONS,
  KINDS,
  type Kind,
  SHORT_NAMES,
  type Target,
  nameOf,
} from '../../core/api/target.js';
import { listOf, shorten } from '../../core/api/text.js';
import { configUsedBy } from './config-use.js';
import type { Document } from './documents.js';
import { fieldsOf, isTextOrAbsent, textOf, without } from './fields.js';
import { isNamespace } from './target.js';
import { refusalAt } from './text.js';

export interface Manifest {
  target: Target;
  workload: Fields;
  /** The file's other objects, as `Service cache`. They never leave this process. */
  others: string[];
  /** Those of `others` that the workload's pods read. */
  config: string[];
}

/** As much of the target as the user gave. `fallback` is the namespace if nothing names one. */
export type Wanted = Partial<Target> & { fallback?: string };

interface Item {
  fields: Fields;
  kind: string;
  name: string;
  namespace?: string;
  line: number;
}

/** Room for any valid kind and name, so that only invalid ones are cut short. */
const LABEL_LENGTH = 320;

const SERVER_ANNOTATIONS = [
  'kubectl.kubernetes.io/last-applied-configuration',
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
];

/** Picks the workload out of a file. */
export function readManifest(documents: Document[], file: string, wanted: Wanted): Manifest {
  const items = itemsIn(documents);
  const item = choose(items, file, wanted);
  const others = items.filter((each) => each !== item);
  return manifestOf(item, others, file, wanted);
}

/** Every workload of a file, or of one namespace in it, unless `wanted` names one. */
export function readManifests(documents: Document[], file: string, wanted: Wanted): Manifest[] {
  const items = itemsIn(documents);
  const isWanted = (item: Item): boolean =>
    isWorkload(item) &&
    (!wanted.namespace || [undefined, wanted.namespace].includes(item.namespace));
  const workloads = items.filter(isWanted);
  if (wanted.name || workloads.length < 2) return [readManifest(documents, file, wanted)];
  const others = items.filter((item) => !isWanted(item));
  const lines = new Map<string, number>();
  return workloads.map((item) => {
    const manifest = manifestOf(item, others, file, wanted);
    const earlier = lines.get(nameOf(manifest.target));
    if (earlier) throw refusalAt(file, item.line, `${label(item)} is also on line ${earlier}.`);
    lines.set(nameOf(manifest.target), item.line);
    return manifest;
  });
}

function manifestOf(item: Item, others: Item[], file: string, wanted: Wanted): Manifest {
  const refuse = (cause: string): Refusal => refusalAt(file, item.line, `${label(item)} ${cause}`);
  for (const key of ['name', 'namespace']) {
    if (isTextOrAbsent(fieldsOf(item.fields.metadata)[key])) continue;
    throw refuse(`has a metadata.${key} that is not text. Put it in quotes.`);
  }
  if (!item.name) throw refuse('has no metadata.name.');
  if (!objectName.safeParse(item.name).success) throw refuse('does not have a Kubernetes name.');
  if (item.namespace && !isNamespace(item.namespace)) {
    throw refuse(`is in ${shorten(item.namespace, 80)}, which is not the name of a namespace.`);
  }
  const kind = item.kind as Kind;
  if (item.fields.apiVersion !== API_VERSIONS[kind]) {
    throw refuse(`must have apiVersion: ${API_VERSIONS[kind]}.`);
  }
  const template = fieldsOf(item.fields.spec).template;
  if (!isFields(template)) throw refuse('has no spec.template.');
  if (item.namespace && wanted.namespace && item.namespace !== wanted.namespace) {
    throw refuse(`is in namespace ${item.namespace}, but ${wanted.namespace} was asked for.`);
  }
  const namespace = wanted.namespace ?? item.namespace ?? wanted.fallback ?? 'default';
  const used = configUsedBy(template);
  const config = others.filter(
    (each) => (each.namespace ?? namespace) === namespace && used.has(label(each)),
  );
  return {
    target: { kind, name: item.name, namespace },
    workload: withoutServerFields(item, namespace),
    others: others.map(label),
    config: config.map(label),
  };
}

function itemsIn(documents: Document[]): Item[] {
  return documents.flatMap((document) => itemsOf(document, document.value, []));
}

function itemsOf(document: Document, value: unknown, path: PropertyKey[], from?: Fields): Item[] {
  const line = document.lineOf(path);
  if (Array.isArray(value)) {
    return value.flatMap((each, index) => itemsOf(document, each, [...path, index], from));
  }
  if (!isFields(value)) throw refusalAt(document.file, line, 'this is not a Kubernetes object.');
  const fields = { ...from, ...value };
  const kind = typeof fields.kind === 'string' ? fields.kind : '';
  if (kind.endsWith('List') && 'items' in fields) {
    // The API server leaves the kind off the items of a typed list.
    const implied = { apiVersion: fields.apiVersion, kind: kind.slice(0, -'List'.length) };
    return itemsOf(document, fields.items ?? [], [...path, 'items'], implied);
  }
  const { name, namespace } = fieldsOf(fields.metadata);
  const place = { name: textOf(name), namespace: textOf(namespace) || undefined };
  return [{ fields, kind, ...place, line }];
}

function choose(items: Item[], file: string, wanted: Wanted): Item {
  const workloads = items.filter(isWorkload);
  if (workloads.length === 0) {
    const has = items.length === 0 ? 'It is empty' : `It has ${listOf(items.map(label))}`;
    const isSpec = items.some(({ fields }) => 'target' in fields && !('kind' in fields));
    const hint = isSpec ? 'A rollout spec goes with --spec' : has;
    throw new Refusal(`${file} has no StatefulSet, DaemonSet or Deployment. ${hint}.`);
  }
  const named = workloads.filter(
    ({ kind, name }) => !wanted.name || (kind === wanted.kind && name === wanted.name),
  );
  const here = named.filter(({ namespace }) => !namespace || namespace === wanted.namespace);
  const [first, ...more] = wanted.namespace && here.length > 0 ? here : named;
  const choices = listOf([...new Set(workloads.map(asArgument))], 10);
  if (!first) throw new Refusal(`${file} has no ${wanted.kind} ${wanted.name}, only ${choices}.`);
  if (more.some((item) => asArgument(item) !== asArgument(first))) {
    throw new Refusal(`${file} has several workloads. Name one as the target: ${choices}.`);
  }
  if (more[0]) {
    const hint = more[0].namespace === first.namespace ? '' : ' Choose a namespace with -n.';
    const cause = `${label(first)} is also on line ${first.line}.${hint}`;
    throw refusalAt(file, more[0].line, cause);
  }
  return first;
}

/**
 * A custom resource, whose group has a dot, may share a kind's name. Any other wrong apiVersion is
 * taken for a mistake, so that the error can say which is right.
 */
function isWorkload({ kind, fields: { apiVersion } }: Item): boolean {
  const known = KINDS.find((each) => each === kind);
  if (!known) return false;
  const [group = '', version] = textOf(apiVersion).split('/', 2);
  const isCustom = version !== undefined && group.includes('.');
  return !isCustom || API_VERSIONS[known].startsWith(`${group}/`);
}

/** The object without the fields that the API server added, in case it came from `kubectl get`. */
function withoutServerFields({ fields, name }: Item, namespace: string): Fields {
  const { labels, annotations } = fieldsOf(fields.metadata);
  const kept = without(fieldsOf(annotations), SERVER_ANNOTATIONS);
  const metadata = {
    name,
    namespace,
    ...(labels ? { labels } : {}),
    ...(Object.keys(kept).length > 0 ? { annotations: kept } : {}),
  };
  return { ...without(fields, ['status']), metadata };
}

function label({ kind, name, line }: Item): string {
  if (!kind) return `a document with no kind on line ${line}`;
  return shorten(`${kind} ${name}`.trim(), LABEL_LENGTH);
}

function asArgument({ kind, name }: Item): string {
  return shorten(`${SHORT_NAMES[kind as Kind]}/${name}`, LABEL_LENGTH);
}
