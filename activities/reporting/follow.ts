/* Reads a rollout's status for a workflow that is not its parent, as `stayput wait` does. */
import { Context, getClient } from '@temporalio/activity';
import { Unreachable as TemporalUnreachable } from '../../client/errors.js';
import { type Report, readReport } from '../../client/report.js';
import { describeRun } from '../../client/runs.js';
import { Temporal } from '../../client/temporal.js';
import { wait } from '../../client/wait.js';
import { fingerprint } from '../../core/api/fingerprint.js';
import { type InspectInput, inspectRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { type Status, summaryOfStatus } from '../../core/api/status.js';
import { type Target, lockId } from '../../core/api/target.js';
import { Unreachable } from '../../kube/errors.js';
import type { Runtime } from '../runtime.js';

/** It polls, because a long poll on the worker's connection cannot be cancelled. */
const POLL_MS = { first: 200, slowest: 2000 };
const WORKER_TIMEOUT_MS = 60_000;

/** An open rollout, and which of its statuses has been reported. */
export interface Followed {
  runId: string;
  seen: string;
}

export interface NextStatus {
  status: Status;
  /** Absent once there is nothing more to follow. */
  followed?: Followed;
}

/** With no `followed`, it first waits for the rollout of the workload's present template. */
export async function nextStatus(
  _: Runtime,
  request: InspectInput,
  followed?: Followed,
): Promise<NextStatus> {
  const { target } = parse(inspectRequest, request, 'request');
  const temporal = new Temporal(getClient(), Context.current().info.taskQueue, WORKER_TIMEOUT_MS);
  try {
    if (!followed) return nextOf(await firstReport(temporal, target));
    const id = lockId(temporal.taskQueue, target);
    for (let ms = POLL_MS.first; ; ms = Math.min(ms * 1.25, POLL_MS.slowest)) {
      const run = await describeRun(temporal, id, followed.runId);
      const next = nextOf(await readReport(temporal, run));
      if (next.followed?.seen !== followed.seen) return next;
      await Context.current().sleep(ms);
    }
  } catch (error) {
    throw error instanceof TemporalUnreachable ? new Unreachable(error.message) : error;
  }
}

function firstReport(temporal: Temporal, target: Target): Promise<Report> {
  const found = new AbortController();
  const signal = AbortSignal.any([found.signal, Context.current().cancellationSignal]);
  return new Promise((resolve, reject) => {
    const onUpdate = (report: Report): void => {
      if (report.run?.type !== 'rollout') return;
      resolve(report);
      found.abort();
    };
    wait(temporal, target, { until: 'end', signal, onUpdate }).then(resolve, reject);
  });
}

function nextOf({ run, phase, pods, ...report }: Report): NextStatus {
  // A status has no phase for a run that was terminated. Its message says so.
  const known = phase === 'Terminated' || phase === 'Failed' ? 'Stalled' : phase;
  const summary = summaryOfStatus({ ...report, phase: known });
  if (run?.state !== 'Running') return { status: { ...summary, pods } };
  const seen = fingerprint(JSON.stringify(summary));
  return { status: { ...summary, pods: [] }, followed: { runId: run.runId, seen } };
}
