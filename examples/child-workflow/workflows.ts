import { log, proxyActivities } from '@temporalio/workflow';
import { followRollout } from 'stayput/workflows';
import type * as activities from './activities.js';

const { helmUpgrade, canaryIsHealthy } = proxyActivities<typeof activities>({
  startToCloseTimeout: '5m',
  retry: { maximumAttempts: 3 },
});

/** A workflow of your own: Helm makes the change, and this decides whether the canary goes on. */
export async function ship(chart: string, image: string, taskQueue: string): Promise<string> {
  await helmUpgrade(chart, image);
  const rollout = await followRollout(
    { kind: 'StatefulSet', name: 'shop' },
    { taskQueue, onProgress: ({ phase, message }) => log.info(`${phase}: ${message}`) },
  );

  const { phase } = await rollout.waiting();
  if (phase === 'Waiting' && (await canaryIsHealthy())) await rollout.advance();
  else if (phase === 'Waiting' || phase === 'Stalled') {
    await rollout.abort({ reason: 'bad canary' });
  }

  // Unless the rollout succeeds, this fails the workflow.
  const result = await rollout.result();
  return `${result.phase}: ${result.message}`;
}
