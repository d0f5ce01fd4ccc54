import type { Client } from '@temporalio/client';
import { Refusal } from '../core/api/refusal.js';

const CALL_TIMEOUT_MS = 20_000;
/** The minor versions of Temporal 1 that brought Updates, and task priorities and `resetRunId`. */
const [UPDATES, PRIORITIES] = [25, 28];

/** Refuses a server that lacks what Stayput needs, and returns a warning for all else it lacks. */
export function checkServerVersion(version: string): string[] {
  // A server that gives no version is taken to be recent.
  const minor = Number(/^1\.(\d+)/.exec(version)?.[1] ?? Infinity);
  if (minor < UPDATES) {
    throw new Refusal(
      `Temporal server ${version} is too old. Stayput needs 1.${UPDATES} or later.`,
    );
  }
  if (minor >= PRIORITIES) return [];
  return [
    `Temporal server ${version} lacks task priorities, so a plan waits behind any backlog of rollouts. They came in 1.${PRIORITIES}.`,
    `Temporal server ${version} does not say which run has replaced one that was reset, as at an upgrade of Stayput. A command or a fleet that waits for such a run takes it for terminated. That was mended in 1.${PRIORITIES}.`,
  ];
}

export async function checkTemporal(
  client: Client,
): Promise<{ version: string; warnings: string[] }> {
  const { serverVersion: version } = await client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () =>
    client.workflowService.getSystemInfo({}),
  );
  return { version, warnings: checkServerVersion(version) };
}
