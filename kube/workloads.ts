import { Refusal } from '../core/api/refusal.js';
import { type Target, describeMissing } from '../core/api/target.js';
import { pathOf } from '../core/kinds/index.js';
import type { Workload } from '../core/objects/objects.js';
import type { Kube } from './client.js';

export class NoSuchWorkload extends Refusal {
  constructor(target: Target) {
    super(describeMissing(target));
  }
}

/** Reads the workload afresh, and refuses if there is none. */
export async function readWorkload<W extends Workload>(kube: Kube, target: Target): Promise<W> {
  const workload = await kube.find<W>(pathOf(target));
  if (!workload) throw new NoSuchWorkload(target);
  return workload;
}
