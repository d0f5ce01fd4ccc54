import type { Difference } from '../api/contract.js';
import { Refusal } from '../api/refusal.js';
import { listOf } from '../api/text.js';
import { diff } from '../objects/diff.js';
import type { StatefulSet } from '../objects/objects.js';
import { quantity } from '../objects/resources.js';
import { mapValues } from '../objects/template.js';

type ClaimTemplate = NonNullable<StatefulSet['spec']['volumeClaimTemplates']>[number];

/** The immutable fields of a StatefulSet that can be changed by replacing the object. */
export interface ImmutableFields {
  podManagementPolicy?: string;
  /** By claim template: its larger size. */
  sizes: Record<string, string>;
}

export const POD_MANAGEMENT_POLICIES = ['OrderedReady', 'Parallel'];
const TEMPLATES = 'spec.volumeClaimTemplates';

function policyOf({ spec }: StatefulSet): string {
  return spec.podManagementPolicy ?? 'OrderedReady';
}

function sizeOf(template: ClaimTemplate | undefined): string | undefined {
  return template?.spec?.resources?.requests?.storage;
}

/** By claim template. */
export function sizesOf({ spec }: StatefulSet): Record<string, string> {
  const templates = spec.volumeClaimTemplates ?? [];
  return Object.fromEntries(templates.map((each) => [each.metadata?.name, sizeOf(each) ?? '']));
}

function templateNamed({ spec }: StatefulSet, name: string): ClaimTemplate | undefined {
  return spec.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === name);
}

/** A claim template as the API server means it, without its size. */
function meaningOf({ metadata, spec }: ClaimTemplate): object {
  const { requests, limits } = spec?.resources ?? {};
  const amounts = (map?: Record<string, string>): object => mapValues(map ?? {}, quantity);
  return {
    metadata: { labels: metadata?.labels, annotations: metadata?.annotations },
    spec: {
      ...spec,
      volumeMode: spec?.volumeMode ?? 'Filesystem',
      volumeName: spec?.volumeName || undefined,
      resources: { requests: { ...amounts(requests), storage: 0 }, limits: amounts(limits) },
    },
  };
}

/**
 * What `wanted` really changes, or undefined if it only spells the same another way. A field that
 * it does not have is left alone, and one that it has with no value takes its default.
 */
export function immutableChangesOf(
  live: StatefulSet,
  wanted: Record<string, unknown>,
): ImmutableFields | undefined {
  const policy = Object.hasOwn(wanted, 'podManagementPolicy')
    ? wanted.podManagementPolicy || 'OrderedReady'
    : policyOf(live);
  if (typeof policy !== 'string' || !POD_MANAGEMENT_POLICIES.includes(policy)) {
    throw new Refusal(
      `spec.podManagementPolicy must be one of ${POD_MANAGEMENT_POLICIES.join(', ')}.`,
    );
  }
  const sizes = Object.hasOwn(wanted, 'volumeClaimTemplates')
    ? largerSizes(live, wanted.volumeClaimTemplates ?? [])
    : {};
  const fields = { podManagementPolicy: policy === policyOf(live) ? undefined : policy, sizes };
  return differences(live, fields).length > 0 ? fields : undefined;
}

function largerSizes(live: StatefulSet, wanted: unknown): Record<string, string> {
  const isNamed = (item: ClaimTemplate | null): boolean => typeof item?.metadata?.name === 'string';
  if (!Array.isArray(wanted) || !wanted.every(isNamed)) {
    throw new Refusal(`${TEMPLATES} must be a list of claims, each with metadata.name.`);
  }
  const templates = new Map((wanted as ClaimTemplate[]).map((t) => [t.metadata?.name ?? '', t]));
  const only = 'A claim template can only be made larger.';
  const removed = live.spec.volumeClaimTemplates?.find(
    ({ metadata }) => !templates.has(metadata?.name ?? ''),
  );
  if (removed) {
    throw new Refusal(`${TEMPLATES}[${removed.metadata?.name}] cannot be removed. ${only}`);
  }
  const sizes: Record<string, string> = {};
  for (const [name, template] of templates) {
    const at = `${TEMPLATES}[${name}]`;
    const present = templateNamed(live, name);
    if (!present) throw new Refusal(`${at} cannot be added. ${only}`);
    const others = diff(meaningOf(present), meaningOf(template), [], at).map(({ path }) => path);
    if (others.length > 0) throw new Refusal(`${listOf(others)} cannot be changed. ${only}`);
    const [from, to] = [sizeOf(present), sizeOf(template)];
    const field = `${at}.spec.resources.requests[storage]`;
    if (!(quantity(to) > 0)) throw new Refusal(`${field} must be a size, such as 10Gi.`);
    if (quantity(to) < quantity(from)) {
      throw new Refusal(`${field} cannot shrink from ${from} to ${to}. ${only}`);
    }
    if (quantity(to) > quantity(from)) sizes[name] = String(to);
  }
  return sizes;
}

/** The changes that the workload does not have yet. */
export function differences(
  live: StatefulSet,
  { podManagementPolicy, sizes }: ImmutableFields,
): Difference[] {
  const grown = Object.entries(sizes).flatMap(([name, to]) => {
    const from = sizeOf(templateNamed(live, name));
    const path = `${TEMPLATES}[${name}].spec.resources.requests[storage]`;
    return from && quantity(from) < quantity(to) ? [{ path, from, to }] : [];
  });
  if (!podManagementPolicy || podManagementPolicy === policyOf(live)) return grown;
  const policy = {
    path: 'spec.podManagementPolicy',
    from: policyOf(live),
    to: podManagementPolicy,
  };
  return [policy, ...grown];
}

export function specWithImmutableFields(
  { spec }: StatefulSet,
  fields: ImmutableFields,
): StatefulSet['spec'] {
  const grow = (template: ClaimTemplate): ClaimTemplate => {
    const name = template.metadata?.name ?? '';
    const storage = Object.hasOwn(fields.sizes, name) ? fields.sizes[name] : undefined;
    if (!storage || quantity(storage) <= quantity(sizeOf(template))) return template;
    const { resources } = template.spec ?? {};
    const requests = { ...resources?.requests, storage };
    return { ...template, spec: { ...template.spec, resources: { ...resources, requests } } };
  };
  return {
    ...spec,
    podManagementPolicy: fields.podManagementPolicy ?? spec.podManagementPolicy,
    volumeClaimTemplates: spec.volumeClaimTemplates?.map(grow),
  };
}
