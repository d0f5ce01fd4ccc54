/** A dead worker is noticed after this long, and another then takes over. */
export const HEARTBEAT_TIMEOUT_MS = 3000;

/**
 * For an activity that may wait for days, since Temporal Cloud bills each heartbeat. Workers make
 * up for the delay: see controllers/workload/silent-wait.ts.
 */
export const LONG_HEARTBEAT_TIMEOUT_MS = 300_000;

/** The SDK throttles heartbeats, so that of those made every 500 ms only every third is sent. */
export function heartbeatIntervalFor(timeoutMs = HEARTBEAT_TIMEOUT_MS): number {
  return timeoutMs > HEARTBEAT_TIMEOUT_MS ? timeoutMs * 0.6 : 500;
}
