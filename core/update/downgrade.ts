import type { Options } from '../api/spec.js';
import { releaseOf } from '../objects/image.js';
import type { Template } from '../objects/objects.js';
import { containerNamed, longRunningContainers } from '../objects/template.js';
import type { Downgrade } from '../reasons/pod.js';

/** A container that goes to a version which cannot read its data. Only the tags tell. */
export function downgradeBetween(
  from: Template | undefined,
  to: Template,
  floors: Options['noDowngradeBelow'] = {},
): Downgrade | undefined {
  for (const { name: container, image = '' } of longRunningContainers(to.spec)) {
    const old = (from?.spec && containerNamed(from.spec, container)?.image) ?? '';
    const [before, after] = [releaseOf(old), releaseOf(image)];
    const below = Object.entries(floors)
      .filter(([name]) => before.name.includes(name) && after.name.includes(name))
      .flatMap(([, versions]) => versions)
      .findLast(
        (floor) => compare(before.version, floor) >= 0 && compare(after.version, floor) < 0,
      );
    if (below) return { container, from: old, to: image, below };
  }
  return undefined;
}

/** NaN if the tag does not tell, as `7` does not beside 7.4. */
function compare(version: number[] | undefined, floor: string): number {
  const differences = floor
    .split('.')
    .map((part, index) => (version?.[index] ?? NaN) - Number(part));
  return differences.find((each) => each !== 0) ?? 0;
}
