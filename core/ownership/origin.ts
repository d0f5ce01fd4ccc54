import type { Origin } from '../api/status.js';
import { shorten } from '../api/text.js';
import type { KubeObject } from '../objects/objects.js';
import { type Entry, latestWriteOf } from './managed-fields.js';

const CHANGE_CAUSE = 'kubernetes.io/change-cause';
const LONGEST_CAUSE = 500;

/**
 * Who last wrote a workload's template. Kubernetes keeps one time for each field manager, and none
 * for each field, so this is the latest of the managers that own a part of the template.
 */
export function originOf({ metadata }: KubeObject): Origin | undefined {
  const ownsTemplate = ({ fieldsV1 }: Entry): boolean =>
    (fieldsV1 as { 'f:spec'?: { 'f:template'?: object } })?.['f:spec']?.['f:template'] !==
    undefined;
  const { manager, time } = latestWriteOf((metadata.managedFields ?? []).filter(ownsTemplate));
  const cause = metadata.annotations?.[CHANGE_CAUSE];
  if (!manager && !cause) return undefined;
  return { manager, time, changeCause: cause && shorten(cause, LONGEST_CAUSE) };
}
