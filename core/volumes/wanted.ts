/* A managed StatefulSet's owner changes an immutable field as they would any other. */
import * as z from 'zod';
import { KEYS } from '../api/keys.js';
import type { StatefulSet, Workload } from '../objects/objects.js';
import { quantity } from '../objects/resources.js';
import { without } from '../objects/template.js';
import { describeImmutableFields } from '../progress/describe-immutable-fields.js';
import { mapOf, readStored } from '../stored/stored-json.js';
import {
  type ImmutableFields,
  POD_MANAGEMENT_POLICIES,
  differences,
  immutableChangesOf,
  sizesOf,
  specWithImmutableFields,
} from './immutable-fields.js';

const schema: z.ZodType<ImmutableFields> = z.object({
  podManagementPolicy: z.enum(POD_MANAGEMENT_POLICIES).optional(),
  sizes: mapOf(z.string()),
});

/** What the annotation `stayput.dev/wanted` asks for, unless the workload has all of that. */
export function wantedOf(workload: Workload): ImmutableFields | undefined {
  const text = workload.metadata.annotations?.[KEYS.wanted];
  if (text === undefined || !('updateStrategy' in workload.spec)) return undefined;
  const { value } = readStored(schema, text);
  return value && differences(workload as StatefulSet, value).length > 0 ? value : undefined;
}

/** The same in words, by which a run's memo also tells what it was started for. */
export function describeWanted(workload: Workload): string | undefined {
  const wanted = wantedOf(workload);
  return wanted && describeImmutableFields(wanted);
}

export function isBeingReplaced({ metadata }: Workload): boolean {
  return metadata.finalizers?.includes(KEYS.replacing) === true;
}

export function withLater(
  earlier: ImmutableFields | undefined,
  later: ImmutableFields | undefined,
): ImmutableFields {
  return {
    podManagementPolicy: later?.podManagementPolicy ?? earlier?.podManagementPolicy,
    sizes: { ...earlier?.sizes, ...later?.sizes },
  };
}

export interface PutBack {
  /** The written object, with the old immutable fields and a record of what it asked for. */
  workload: StatefulSet;
  /** Absent if it only asks for smaller claims. */
  changes?: ImmutableFields;
  /** One for each claim template that keeps its larger size. */
  warnings: string[];
}

/** Refuses a change that no replacement can make. Undefined if the write changes no immutable field. */
export function putBack(old: StatefulSet, written: StatefulSet): PutBack | undefined {
  const [present, asked] = [sizesOf(old), sizesOf(written)];
  const smaller = Object.keys(asked).filter(
    (name) => quantity(asked[name]) < quantity(present[name]),
  );
  const { podManagementPolicy, volumeClaimTemplates } = specWithImmutableFields(written, {
    sizes: present,
  });
  const changes = immutableChangesOf(old, { podManagementPolicy, volumeClaimTemplates });
  if (!changes && smaller.length === 0) return undefined;

  const spec = {
    ...written.spec,
    podManagementPolicy: old.spec.podManagementPolicy,
    volumeClaimTemplates: old.spec.volumeClaimTemplates,
  };
  const all = withLater(wantedOf({ ...written, spec }), changes);
  const wanted = { ...all, sizes: without(all.sizes, ...smaller) };
  const annotations = {
    ...without(written.metadata.annotations, KEYS.wanted),
    ...(differences(old, wanted).length > 0 && { [KEYS.wanted]: JSON.stringify(wanted) }),
  };
  return {
    workload: { ...written, metadata: { ...written.metadata, annotations }, spec },
    changes,
    warnings: smaller.map(
      (name) =>
        `The claim template ${name} stays at ${present[name]}, since no volume can shrink to ${asked[name]}.`,
    ),
  };
}
