import proto from '@temporalio/proto';
import { describe } from 'vitest';
import { quoted } from '../../../client/runs.js';
import { Stayput } from '../../../client/stayput.js';
import { freePort } from '../../../sandbox/index.js';
import { expect, statefulSet, test } from '../../harness/index.js';
import { codecFile, json, stayput, text } from './stayput.js';

describe.concurrent('the command', () => {
  test('says in one line that Temporal is not there', async ({ cluster }) => {
    const address = `127.0.0.1:${await freePort()}`;
    const said = await text(cluster, 'rollout sts/cache', 1, {
      env: { TEMPORAL_ADDRESS: address },
    });
    expect(said).toMatch(new RegExp(`^Cannot reach Temporal at ${address}.*\n$`));
    const env = { TEMPORAL_NAMESPACE: 'none' };
    expect(await text(cluster, 'list', 1, { env })).toMatch(/^Temporal .* no namespace none.*\n$/);
    expect(await text(cluster, 'list --profile none', 2)).toMatch(/^Cannot read .*none.*\n$/);
  });

  test('with no worker leaves nothing that would run later', async ({ cluster, expect }) => {
    const taskQueue = `it's-${cluster.namespace}`;
    const flags = `--task-queue ${taskQueue} --worker-timeout 1s`;
    for (const line of ['rollout sts/cache --restart', 'pin sts/cache', 'status sts/cache']) {
      const said = await json(cluster, `${line} ${flags}`, 1);
      expect(said).toMatchObject({
        error: 'Unreachable',
        message: expect.stringContaining('No worker'),
      });
    }
    const states = async () => {
      const listed = `TaskQueue = ${quoted(taskQueue)}`;
      const queries = [listed, `${listed} AND TemporalNamespaceDivision = 'Stayput'`];
      const runs = await Promise.all(queries.map((query) => cluster.workflows(query)));
      return runs.flat().map(({ status }) => status);
    };
    const terminated =
      proto.temporal.api.enums.v1.WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_TERMINATED;
    await expect.poll(states, { timeout: 20_000 }).toEqual(Array(3).fill(terminated));
    expect(await json(cluster, `list ${flags}`)).toEqual([]);
  });

  test('tells a workflow task that keeps failing from a missing worker', async ({ cluster }) => {
    const { connection, workflow, workflowService, options } = cluster.temporal;
    const taskQueue = cluster.namespace;
    const workflowId = `${taskQueue}/${cluster.namespace}/statefulset/cache`;
    await workflow.start('rollout', { workflowId, taskQueue, workflowTaskTimeout: '1s' });
    // The test takes the task three times and never answers, so that it has timed out twice.
    const poll = { namespace: options.namespace, taskQueue: { name: taskQueue } };
    for (let attempt = 1; attempt <= 3; attempt++) {
      await connection.withDeadline(Date.now() + 60_000, () =>
        workflowService.pollWorkflowTaskQueue(poll),
      );
    }
    const library = new Stayput(cluster.temporal, { taskQueue, workerTimeoutMs: 2000 });
    const target = { kind: 'StatefulSet', namespace: cluster.namespace, name: 'cache' } as const;
    expect((await library.status(target)).warning).toContain('workflow task keeps failing');
    expect((await library.signal(target, 'abort')).warning).toContain('when that task succeeds');
  });

  test('withdraws a rollout that is interrupted before a worker has it', async ({
    cluster,
    expect,
  }) => {
    const flags = ['--task-queue', cluster.namespace, '--worker-timeout', '1m'];
    const starting = cluster.stayput(['rollout', 'sts/cache', ...flags]);
    const id = `${cluster.namespace}/${cluster.namespace}/statefulset/cache`;
    const state = async () =>
      (await cluster.temporal.workflow.getHandle(id).describe()).status.name;
    await expect.poll(state, { timeout: 30_000 }).toBe('RUNNING');
    starting.kill('SIGINT');
    expect([(await starting).code, await state()]).toEqual([130, 'TERMINATED']);
  });

  test('reads and signals a rollout whose worker has died', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const worker = await cluster.startWorker();
    const env = { STAYPUT_TASK_QUEUE: worker.taskQueue, STAYPUT_WORKER_TIMEOUT: '5s' };
    const following = stayput(cluster, 'rollout sts/cache --image app=cache:2 --steps 1,pause', {
      env,
    });
    await following.prints('Waiting');
    await worker.kill();

    const [status, listed] = await Promise.all([
      json(cluster, 'status sts/cache', 0, { env }),
      text(cluster, 'list --running', 0, { env }),
    ]);
    expect(status).toMatchObject({
      phase: 'Waiting',
      updated: 1,
      warning: expect.stringContaining('No worker'),
    });
    expect(listed).toContain('sts/cache');
    expect(await text(cluster, 'advance sts/cache', 0, { env })).toContain('when a worker returns');
    await following.prints('No worker');

    await worker.start();
    expect(await following).toMatchObject({ code: 0 });
    await cache.keptPromises();
  });

  test('shares a codec with the worker, so that Temporal sees no values', async ({ cluster }) => {
    const codec = codecFile(cluster);
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const worker = await cluster.startWorker(['--codec', codec]);
    const queue = `--task-queue ${worker.taskQueue}`;
    const env = { STAYPUT_CODEC: codec };
    await text(cluster, `rollout sts/cache --image app=cache:2 ${queue}`, 0, { env });
    const refusal = await text(cluster, `rollout sts/cache --image hunter2=x ${queue}`, 2, { env });
    expect(refusal).toContain('hunter2');

    const id = cache.workflowId({ worker });
    const shown = await cluster.run('temporal', ['workflow', 'show', '-w', id, '-o', 'json']);
    expect(shown.stdout).toContain('Encoded failure');
    expect(shown.stdout).not.toContain('hunter2');
    expect(await text(cluster, `status sts/cache ${queue}`, 2)).toContain('--codec');
  });
});
