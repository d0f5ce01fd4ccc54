/**
 * Each limit is far above real use. Input beyond it is refused at once, instead of failing slowly.
 */
export const LIMITS = {
  pods: 10_000,
  steps: 100,
  listItems: 5000,
  hooks: 10,
  checks: 20,
  predecessors: 50,
  windows: 20,
  fleetMembers: 200,
  specBytes: 512 * 1024,
  nesting: 64,
  durationMs: 365 * 86_400_000,
} as const;
