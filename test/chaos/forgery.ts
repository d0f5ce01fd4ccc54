import { setTimeout as sleep } from 'node:timers/promises';
import { defaultPayloadConverter } from '@temporalio/common';
import { lockId } from '../../core/api/target.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { savedRunOf } from '../harness/saved-run.js';
import { guardOutside } from './bystanders.js';
import type { Context } from './context.js';

const ASK_EVERY_MS = 500;

/**
 * Starts `replace` as if it continued a run that was told to delete a pod and its claim outside the
 * workers' namespaces. The forger copies the rest from the history of the trial's own workflow.
 */
export async function forgeSecondArgument(context: Context, roll: number): Promise<boolean> {
  const { stage, cluster, workload, deadline, note } = context;
  const { temporal, pool } = stage;
  const real = await temporal.use(() => desiredStateIn(context));
  if (!real) return false;
  guardOutside(context);
  const { target, pod, claim } = stage.outside;
  const { name, uid } = pod.metadata;
  const claims = { [name]: { [claim.metadata.name]: claim.metadata.uid } };
  const desired: DesiredState = {
    ...real,
    ...{ target, pin: 'None', rollingBack: false, unconfirmed: [], versions: {} },
    options: { ...real.options, hooks: { beforeUpdate: [], afterReady: [] } },
    purpose: { kind: 'replace', pods: { [name]: uid }, claims },
  };
  const saved = savedRunOf(desired);
  // The request itself is either for the victim, or one that the worker would allow.
  const request = { target: roll % 2 === 0 ? target : workload.target, pods: ['no-such-pod'] };
  const own = `${workload.workflowId({ worker: pool })}/forged`;
  const workflowId = roll % 4 === 0 ? lockId(pool.taskQueue, target) : own;
  const handle = await temporal.use(() =>
    cluster.temporal.workflow.start('replace', {
      ...{ workflowId, taskQueue: pool.taskQueue, args: [request, saved] },
      workflowIdConflictPolicy: 'USE_EXISTING',
    }),
  );
  note(`forged a run with the ID ${workflowId}`);
  // The trial goes on meanwhile, and waits for this only before its verdict.
  context.beforeVerdict(async () => {
    while (!(await temporal.use(() => handle.describe())).closeTime) {
      if (Date.now() > deadline) throw new Error('A run with a forged argument never ended.');
      await sleep(ASK_EVERY_MS);
    }
  });
  cluster.afterwards(() => handle.terminate().catch(() => undefined));
  return true;
}

async function desiredStateIn({ workload, stage }: Context): Promise<DesiredState | undefined> {
  const history = await workload
    .attach({ worker: stage.pool })
    .history()
    .catch(() => undefined);
  return history?.events
    ?.flatMap((event) => event.activityTaskScheduledEventAttributes?.input?.payloads ?? [])
    .map((payload) => defaultPayloadConverter.fromPayload<DesiredState | undefined>(payload))
    .find((input) => input?.purpose && input.start);
}
