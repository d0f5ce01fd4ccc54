import type { Workload } from '../../core/objects.js';
import type { Target } from '../../core/target.js';
import { without } from '../../core/template.js';
import { adapterFor, pathOf } from '../kinds/index.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';

type Fields = Record<string, Record<string, unknown> | undefined>;

/** Gives up ownership of the strategy, so that a later server-side apply meets no conflict over it. */
export async function disown(kube: Kube, target: Target): Promise<void> {
  for (let tries = 0; tries < 5; tries++) {
    if (
      await unless(
        [409],
        disownOnce(kube, target).then(() => true),
      )
    )
      return;
  }
}

async function disownOnce(kube: Kube, target: Target): Promise<void> {
  const { metadata } = await kube.get<Workload>(pathOf(target));
  const lifted = Object.keys(adapterFor(target.kind).lift({})).map((field) => `f:${field}`);
  let changed = false;
  const managedFields = (metadata.managedFields ?? []).map((entry) => {
    const fields = entry.fieldsV1 as Fields | undefined;
    if (entry.manager !== 'stayput' || !lifted.some((field) => fields?.['f:spec']?.[field]))
      return entry;
    changed = true;
    const spec = without(fields?.['f:spec'], ...lifted);
    return {
      ...entry,
      fieldsV1: { ...fields, 'f:spec': Object.keys(spec).length > 0 ? spec : undefined },
    };
  });
  if (changed)
    await kube.patch(pathOf(target), {
      metadata: { resourceVersion: metadata.resourceVersion, managedFields },
    });
}

/** The manager that last wrote the workload's spec or annotations, other than Stayput. */
export async function lastWriter(kube: Kube, target: Target, field: string): Promise<string> {
  const { metadata } = await kube.get<Workload>(pathOf(target));
  const others = (metadata.managedFields ?? []).filter(
    (entry) => entry.manager !== 'stayput' && !entry.subresource,
  );
  const owners = others.filter(
    (entry) => (entry.fieldsV1 as Fields | undefined)?.['f:spec']?.[`f:${field}`],
  );
  const byTime = (owners.length > 0 ? owners : others).sort((a, b) =>
    (a.time ?? '').localeCompare(b.time ?? ''),
  );
  return byTime.at(-1)?.manager ?? 'Someone';
}
