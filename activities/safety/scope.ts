import type { Target } from '../../core/api/target.js';
import type { Runtime } from '../runtime.js';

export function isInScope({ policy }: Runtime, { namespace }: Target): boolean {
  return policy.namespaces?.includes(namespace) ?? true;
}
