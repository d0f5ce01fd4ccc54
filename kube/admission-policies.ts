import { path } from '../core/objects/paths.js';
import type { Kube } from './client.js';
import { unless } from './errors.js';

const ADMISSION = ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'] as const;

/** Whether the admission policy and its binding exist. Undefined if they may not be read. */
export async function isPolicyBound(kube: Kube, name: string): Promise<boolean | undefined> {
  const reading = ADMISSION.map((resource) => kube.find(path(resource, undefined, name)));
  return (await unless([403], Promise.all(reading)))?.every(Boolean);
}
