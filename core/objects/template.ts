import { fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { Container, PodSpec, Template } from './objects.js';

export function without<T>(map: Record<string, T> = {}, ...keys: string[]): Record<string, T> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}

function unlessEmpty<T extends object>(map: T): T | undefined {
  return Object.keys(map).length > 0 ? map : undefined;
}

/** A template without what revisions and ReplicaSets add to their copies of it. */
export function withoutRevisionMarks({ metadata = {}, spec }: Template): Template {
  const labels = unlessEmpty(without(metadata.labels, 'pod-template-hash'));
  const annotations = unlessEmpty(without(metadata.annotations, KEYS.record));
  return { metadata: { ...metadata, creationTimestamp: undefined, labels, annotations }, spec };
}

const keys = new WeakMap<Template, string>();

/** Names a template by its content, the same for every workload kind. */
export function templateKey(template: Template): string {
  if (!keys.has(template)) keys.set(template, fingerprint(withoutRevisionMarks(template)));
  return keys.get(template) as string;
}

/** Gives `summary` the template's key, so that a watch can keep it in place of the template. */
export function standingFor(template: Template, summary: Template): Template {
  keys.set(summary, templateKey(template));
  return summary;
}

export function isSidecar(container: Container): boolean {
  return container.restartPolicy === 'Always';
}

export function allContainers(spec: PodSpec | undefined): Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}

/** The containers that keep running: native sidecars and ordinary ones. */
export function longRunningContainers(spec: PodSpec | undefined): Container[] {
  return [...(spec?.initContainers ?? []).filter(isSidecar), ...(spec?.containers ?? [])];
}

export function containerNamed(spec: PodSpec | undefined, name: string): Container | undefined {
  const isIt = (container: Container): boolean => container.name === name;
  return spec?.initContainers?.find(isIt) ?? spec?.containers?.find(isIt);
}

export function imagesOf(template: Template): Record<string, string> {
  return Object.fromEntries(allContainers(template.spec).map((c) => [c.name, c.image ?? '']));
}

/** A strategic merge patch of a pod spec that sets fields of the named containers. */
export function containerPatch(spec: PodSpec | undefined, fields: Record<string, object>): object {
  const patchOf = (containers: Container[] = []): object[] | undefined => {
    const named = containers.filter(({ name }) => Object.hasOwn(fields, name));
    return named.length > 0 ? named.map(({ name }) => ({ name, ...fields[name] })) : undefined;
  };
  return { containers: patchOf(spec?.containers), initContainers: patchOf(spec?.initContainers) };
}

export function mapValues<From, To>(
  map: Record<string, From>,
  convert: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, convert(value, key)]));
}
