import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fleetId } from '../../core/api/contract.js';
import { lockId } from '../../core/api/target.js';
import { DAYS } from '../../core/api/windows.js';
import { freePort } from '../../sandbox/index.js';
import { daemonSet, deployment, statefulSet } from '../harness/builders.js';
import type { Cluster } from '../harness/index.js';
import { Run } from '../harness/run.js';
import { newImage, onDelete } from '../sandbox/kinds/changes.js';
import { startPrometheus } from '../sandbox/safety/prometheus.js';
import { save } from './store.js';

export type Stories = Record<string, (cluster: Cluster) => Promise<void>>;

const MISSING = { images: { app: 'app:2-missing' } };
const NEW = { images: { app: 'app:2' } };
const small = { name: 'app', replicas: 2 };

async function keep(name: string, run: Run, phase = 'Succeeded'): Promise<void> {
  const result = await run.result();
  if ('phase' in result && result.phase !== phase) {
    throw new Error(`${name} ended as ${result.phase}: ${result.message}`);
  }
  await save(name, run);
}

/** Two waves of one member each. `change` is the second's. */
async function startFleet(cluster: Cluster, name: string, change: object) {
  const [first, second] = await Promise.all([
    cluster.deploy(statefulSet({ name: 'first', replicas: 1 })),
    cluster.deploy(statefulSet({ name: 'second', replicas: 1 })),
  ]);
  const waves = [
    { members: [{ spec: { target: first.target, change: NEW } }], then: '1s' },
    { members: [{ spec: { target: second.target, change } }] },
  ];
  const id = fleetId(cluster.sandbox.taskQueue, name);
  return { first, run: await cluster.start('fleet', id, { name, waves }) };
}

async function firstRunOf({ temporal, journal }: Cluster, { handle }: Run): Promise<Run> {
  const { events } = await handle.fetchHistory();
  const runId = events?.[0]?.workflowExecutionStartedEventAttributes?.firstExecutionRunId;
  return new Run(temporal.workflow.getHandle(handle.workflowId, runId ?? undefined), journal);
}

/** Each runs in a namespace of its own, and saves the histories that it makes. */
export const STORIES: Stories = {
  async 'steps, signals and hooks'(cluster) {
    await cluster.grant('exec', 'createPods');
    const app = await cluster.deploy(statefulSet(small));
    const hook = [{ exec: { command: ['true'] } }];
    const hooks = { beforeUpdate: hook, afterReady: hook };
    const run = await app.rollout(NEW, { steps: [1, 'pause', '1s'], hooks, prePull: true });
    await run.reaches('Waiting');
    await run.pause();
    await run.reaches('Paused');
    await run.resume();
    await run.advance();
    await keep('rollout-steps', run);
  },

  async 'a stall and a rollback'(cluster) {
    const app = await cluster.deploy(daemonSet({ name: 'app' }));
    const run = await app.rollout(MISSING);
    await run.reaches('Stalled');
    await run.abort();
    await keep('rollout-rollback', run, 'RolledBack');
  },

  async 'a guarded rollback, and its repair'(cluster) {
    const worker = await cluster.startWorker();
    const options = onDelete({ onFailure: 'Rollback' }).metadata;
    const app = await cluster.deploy(statefulSet({ ...small, metadata: options }));
    await cluster.kubectl('wait', '--for=create', 'stay/statefulset-app');
    await cluster.kubectl('wait', '--for=condition=Guarded', 'stay/statefulset-app');
    const roles = await cluster.watch('roles');
    const holdOf = () =>
      roles
        .values()
        .map(({ metadata }) => metadata.annotations?.['stayput.dev/hold'])
        .join('');
    await cluster.kubectl('set', 'image', app.ref, 'app=app:2-missing');
    await cluster.until(holdOf);
    const run = app.attach({ worker });
    await keep('rollout-guarded', run, 'RolledBack');
    const { runId } = await run.handle.describe();
    await cluster.until(() => holdOf().includes('"writer":"none"'));
    await app.deletePod('app-1');
    await cluster.until(() => !holdOf().includes(`"rollout":"${runId}"`));
    await keep('rollout-repair', run, 'RolledBack');
  },

  async 'notifications, a window and signed signals'(cluster) {
    const receiver = createServer((_, response) => response.end());
    await once(receiver.listen(0, '127.0.0.1'), 'listening');
    cluster.afterwards(() => receiver.close().closeAllConnections());
    const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
    const worker = await cluster.startWorker(['--no-watch', '--notify-url', url]);
    const app = await cluster.deploy(statefulSet(small));
    const days = [DAYS[(new Date().getUTCDay() + 2) % 7]!];
    const run = await app.rollout(
      NEW,
      { windows: [{ days, from: '02:00', to: '05:00' }] },
      { worker },
    );
    await run.handle.executeUpdate('accepted');
    await run.reaches('Waiting');
    await run.handle.executeUpdate('advance', { args: [{ by: 'alice', id: 'first' }] });
    await cluster.kubectl('wait', '--for=create', 'stay/statefulset-app');
    await cluster.kubectl('wait', '--for=jsonpath={.status.phase}=Waiting', 'stay/statefulset-app');
    await cluster.stayput(['abort', app.ref, '--via=kubernetes', '--reason=not this week']);
    await keep('rollout-signed', run, 'RolledBack');
    const notifying = cluster.temporal.workflow.getHandle(`${run.handle.workflowId}/notify`);
    await notifying.result();
    await save('notify', new Run(notifying, cluster.journal));
  },

  async 'a hand-over, and hooks that run once'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const port = await freePort();
    let leads = 'app-1';
    for (const { name, ip } of await app.identities()) {
      const member = createServer(({ url }, response) => {
        if (url === '/take-over') leads = name;
        response.writeHead(url === '/' && leads !== name ? 503 : 200).end();
      });
      await once(member.listen(port, ip), 'listening');
      cluster.afterwards(() => member.close().closeAllConnections());
    }
    const handOver = [{ http: { port, path: '/take-over' }, runOn: 'Successor' as const }];
    const each = [{ http: { port, path: '/once' } }];
    const run = await app.rollout(NEW, {
      leader: { probe: { http: { port } }, handOver, pauseBefore: true },
      hooks: { beforeRollout: each, afterRollout: each },
      rollback: 'Never',
    });
    await run.reaches('Waiting');
    await run.abort();
    await run.reaches('Stalled');
    await run.advance();
    await run.reaches('Waiting');
    await run.advance();
    await keep('rollout-hand-over', run);
  },

  async 'a recreation, and a refusal'(cluster) {
    const app = await cluster.deploy(deployment(small));
    await keep('rollout-recreate', await app.rollout(NEW, { strategy: 'Recreate' }));
    await keep('rollout-refused', await app.rollout({ images: { nope: 'app:3' } }), 'Refused');
  },

  async 'an abort during a failed pre-pull'(cluster) {
    await cluster.grant('createPods');
    const app = await cluster.deploy(statefulSet(small));
    const run = await app.rollout(MISSING, { prePull: true });
    await run.reaches('Stalled');
    await run.resume();
    await run.abort();
    await keep('rollout-pre-pull-aborted', run, 'RolledBack');
  },

  async 'an immutable field, and a missing StatefulSet'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const patch = { spec: { podManagementPolicy: 'Parallel' } };
    await keep('rollout-immutable-field', await app.rollout({ patch }));
    const target = { ...app.target, name: 'absent' };
    const id = lockId(cluster.sandbox.taskQueue, target);
    await keep(
      'rollout-no-workload',
      await cluster.start('rollout', id, { target, change: NEW }),
      'Refused',
    );
  },

  async 'a workload that is deleted during a stall'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const run = await app.rollout(MISSING);
    await run.reaches('Stalled');
    await cluster.kube.delete(app.path);
    await run.reaches(({ phase, message }) => phase === 'Stalled' && message.includes('deleted'));
    await run.abort();
    await keep('rollout-deleted', run, 'RolledBack');
  },

  async 'a managed workload of a group, with a check'(cluster) {
    const prometheus = await startPrometheus();
    cluster.afterwards(() => prometheus.stop());
    const checks = [{ name: 'errors', query: 'vector(0)', max: 1 }];
    const options = onDelete({ group: 'all', steps: [1, '2s'], checks });
    const [app, worker] = await Promise.all([
      cluster.deploy(statefulSet({ ...small, ...options })),
      cluster.startWorker(['--prometheus-url', prometheus.url]),
    ]);
    await app.patch(newImage('app:2'));
    await cluster.until(() => app.restartedPods().length > 0);
    await keep('rollout-watched', app.attach({ worker }));
  },

  async 'a superseded rollout, and its release'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const run = await app.rollout(NEW, { steps: [1, 'pause'] });
    await run.reaches('Waiting');
    await run.supersede();
    await keep('rollout-superseded', run, 'Superseded');
    await keep('release', await app.start('release', { force: true }));
  },

  async 'the other commands'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const requests = {
      plan: { change: NEW },
      inspect: {},
      pin: {},
      unpin: {},
      scale: { replicas: 4 },
    };
    for (const [type, request] of Object.entries(requests)) {
      const id = `${app.workflowId()}/${type}`;
      await keep(type, await cluster.start(type, id, { target: app.target, ...request }));
    }
    await keep('replace', await app.start('replace', { pods: ['app-1'] }));
  },

  async 'a fleet'(cluster) {
    const { run, first } = await startFleet(cluster, 'all', NEW);
    await keep('fleet', run);
    await keep('rollout-in-fleet', first.attach());
  },

  async 'a fleet that stalls and rolls back'(cluster) {
    const { run } = await startFleet(cluster, 'failing', MISSING);
    await run.reaches('Stalled');
    await run.resume();
    await run.abort();
    await keep('fleet-rollback', run, 'RolledBack');
  },
};

/** For a Temporal server that suggests continuing as new after a few events. */
export const SHORT_HISTORY_STORIES: Stories = {
  async 'a rollout that continues as new'(cluster) {
    const app = await cluster.deploy(statefulSet(small));
    const run = await app.rollout(NEW, { steps: [1, '1s'] });
    await keep('rollout-continued', run);
    await save('rollout-continuing', await firstRunOf(cluster, run));
  },

  async 'a fleet that continues as new'(cluster) {
    const { run } = await startFleet(cluster, 'all', NEW);
    await keep('fleet-continued', run);
    await save('fleet-continuing', await firstRunOf(cluster, run));
  },
};
