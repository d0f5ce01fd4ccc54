import { listOf } from '../api/text.js';

export function describeImmutableFields(fields: {
  podManagementPolicy?: string;
  sizes: Record<string, string>;
}): string {
  const { podManagementPolicy, sizes } = fields;
  return listOf([
    ...(podManagementPolicy ? [`podManagementPolicy ${podManagementPolicy}`] : []),
    ...Object.entries(sizes).map(([name, size]) => `claim template ${name} at ${size}`),
  ]);
}
