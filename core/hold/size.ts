import { KEYS } from '../api/keys.js';
import { bytesOf } from '../api/text.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { Container, ObservedWorkload } from '../objects/objects.js';
import { allContainers } from '../objects/template.js';
import { ANNOTATION_BYTES, fitHold, formatHold } from '../stored/hold-annotation.js';
import type { Hold } from '../stored/hold.js';
import { holdObjectOf } from '../stored/read-hold.js';

/** For the run's progress and all else that is added to a hold later, or beside it by controllers. */
const SPARE_BYTES = 12 * 1024;

/** The bytes that the workload's other annotations leave for the hold. */
export function roomForHold(observed: ObservedWorkload, edit: ObjectEdit): number {
  const { metadata } = holdObjectOf(observed);
  const others = Object.entries({ ...metadata.annotations, ...edit.annotations, [KEYS.hold]: '' });
  const used = others.reduce((bytes, [key, text]) => bytes + bytesOf(key + (text ?? '')), 0);
  return ANNOTATION_BYTES - used - SPARE_BYTES;
}

/** Why this hold, or that of its rollback, could not be stored. */
export function whyTooLarge(
  observed: ObservedWorkload,
  edit: ObjectEdit,
  hold: Hold,
): string | undefined {
  const least = bytesOf(formatHold(fitHold(hold, 0)));
  // A rollback's hold lists the images and resources of the last good template instead.
  const needed = least + bytesOf(JSON.stringify(allContainers(hold.good.spec).map(admittedEntry)));
  const room = roomForHold(observed, edit);
  if (needed <= room) return undefined;
  const kib = (bytes: number): number => Math.max(0, Math.round(bytes / 1024));
  return `A rollback needs a copy of the last good template in the annotation ${KEYS.hold}. That takes ${kib(needed)} KiB, and the workload's other annotations leave ${kib(room)} KiB of the ${kib(ANNOTATION_BYTES)} that Kubernetes allows.`;
}

/** At least as long as the container's entry in `Hold.admitted`. */
function admittedEntry({ name, image, resources }: Container): unknown[] {
  return [name, image, resources, resources];
}
