import { listOf } from '../api/text.js';
import type { ImmutableFields } from '../volumes/immutable-fields.js';

export function describeImmutableFields({ podManagementPolicy, sizes }: ImmutableFields): string {
  return listOf([
    ...(podManagementPolicy ? [`podManagementPolicy ${podManagementPolicy}`] : []),
    ...Object.entries(sizes).map(([name, size]) => `claim template ${name} at ${size}`),
  ]);
}
