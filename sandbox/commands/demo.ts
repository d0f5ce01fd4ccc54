import { Client, Connection } from '@temporalio/client';
import { type Report, type RunSummary, Stayput } from '../../client/index.js';
import { type SamplePod, deploySample, readSample } from '../demo-workload.js';
import type { Sandbox } from '../index.js';
import { EXIT } from '../../cli/exit.js';
import { untilAborted } from '../../cli/interrupt.js';
import { narrate, print } from '../../cli/view/output.js';
import { renderPlan } from '../../cli/view/plan.js';
import { showProgress } from '../../cli/view/progress.js';
import { paint, table } from '../../cli/view/text.js';
import { SIMULATED, instructions, withSandbox } from './sandbox.js';

const target = { kind: 'StatefulSet', name: 'cache' } as const;
const spec = { target, change: { images: { app: 'cache:2' } }, steps: [1, 'pause'] };
const FLAGS = 'sts/cache --image app=cache:2 --steps 1,pause';
const UNCHANGED_FIELDS = { uid: 'UID', node: 'node', ip: 'IP', claimUid: 'claim' } as const;

export async function demo(
  _words: string[],
  flags: { keep?: boolean; database?: boolean },
): Promise<number> {
  await withSandbox(flags.database ? ['exec'] : [], async (sandbox, signal) => {
    if (flags.database) {
      // Only this needs ioredis, which is an optional dependency.
      const { compareOnRedis } = await import('./demo-database.js');
      await compareOnRedis(sandbox, signal);
      return flags.keep ? keepUp(sandbox, signal, false) : undefined;
    }
    print(['', SIMULATED]);
    narrate('An ordinary StatefulSet, with a volume for each pod:');
    await deploySample(sandbox, signal);
    const before = await readSample(sandbox);
    print(podTable(before));

    const run = await canary(sandbox, signal);

    narrate('The same pods, read again from the API server:');
    const after = await readSample(sandbox);
    print([...podTable(after), '', confirmUnchanged(before, after), '']);

    const page = `${sandbox.uiUrl}/namespaces/default/workflows/${encodeURIComponent(run.id)}/${run.runId}`;
    print(['The rollout in the Temporal UI:', `  ${page}`]);
    if (!flags.keep) return print(['It closes with the sandbox. To look around, add --keep.']);
    await keepUp(sandbox, signal, true);
  });
  return EXIT.done;
}

async function keepUp(sandbox: Sandbox, signal: AbortSignal, hasSample: boolean): Promise<void> {
  print(['', ...(await instructions(sandbox, hasSample))]);
  await untilAborted(signal);
}

async function canary(sandbox: Sandbox, signal: AbortSignal): Promise<RunSummary> {
  // Not `connect`, which would use the user's own Temporal settings.
  const client = new Client({ connection: Connection.lazy({ address: sandbox.temporalAddress }) });
  const stayput = new Stayput(client, { taskQueue: sandbox.taskQueue, workerTimeoutMs: 30_000 });

  narrate('What would a new image do?', `stayput plan ${FLAGS}`);
  print(renderPlan(await stayput.plan(spec)));

  narrate('One pod goes first, as a canary.', `stayput rollout ${FLAGS}`);
  const started = await stayput.start({ ...spec, reason: 'demo' }, { signal });
  const followTo = async (phase: Report['phase']): Promise<void> => {
    const progress = await showProgress({});
    const until = phase === 'Waiting' ? 'waiting' : 'stalled';
    const following = stayput.follow(started, { signal, until, onUpdate: progress.update });
    const report = await following.finally(() => progress.finish());
    if (report.phase !== phase) {
      throw new Error(`The rollout is ${report.phase}: ${report.message}`);
    }
  };
  await followTo('Waiting');

  narrate('It would wait here for weeks, through any restart. Go on:', 'stayput advance sts/cache');
  await stayput.signal(target, 'advance');
  await followTo('Succeeded');
  await stayput.close();
  return started.run;
}

function podTable(pods: SamplePod[]): string[] {
  const rows = pods.map(({ name, image, uid, node, ip, claim, claimUid }) => {
    return [name, image, uid.slice(0, 8), node, ip, `${claim} (${claimUid.slice(0, 8)})`];
  });
  return table(['POD', 'RUNS', 'UID', 'NODE', 'IP', 'CLAIM'], rows);
}

function confirmUnchanged(before: SamplePod[], after: SamplePod[]): string {
  const changed = before.flatMap((old) => {
    const now = after.find(({ name }) => name === old.name);
    return Object.entries(UNCHANGED_FIELDS)
      .filter(
        ([field]) =>
          now?.[field as keyof typeof UNCHANGED_FIELDS] !==
          old[field as keyof typeof UNCHANGED_FIELDS],
      )
      .map(([, word]) => `the ${word} of ${old.name}`);
  });
  if (changed.length > 0) throw new Error(`This should not have changed: ${changed.join(', ')}.`);
  return paint('green', `All ${after.length} pods kept their UID, node, IP and claim.`);
}
