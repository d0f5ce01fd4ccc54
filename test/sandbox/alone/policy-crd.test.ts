import { execFileSync } from 'node:child_process';
import { vi } from 'vitest';
import { PATIENCE_MS } from '../../harness/changes.js';
import { expect, path, test } from '../../harness/index.js';
import {
  addPolicy,
  guardedAs,
  isHeld,
  manifestOf,
  setImage,
  sortedImages,
  startedFor,
} from '../managed/managing.js';
import { policyShows } from '../managed/policy.js';

const CRD = 'chart/crds/rolloutpolicies.yaml';

test('policies that release 0.2.0 stored keep working, and an invalid one shows as such', async ({
  cluster,
}) => {
  const patiently = <T>(work: () => Promise<T>) =>
    vi.waitFor(work, { timeout: PATIENCE_MS, interval: 200 });
  const install = async (commit: string | undefined, action: string) => {
    const stdin = commit && execFileSync('git', ['show', `${commit}:${CRD}`], { encoding: 'utf8' });
    const apply = ['apply', '--server-side', '--force-conflicts', '-f', commit ? '-' : CRD];
    expect(await cluster.run('kubectl', apply, { stdin })).toMatchObject({ code: 0 });
    const patch = JSON.stringify({ spec: { validationActions: [action] } });
    await cluster.kubectl(
      'patch',
      'validatingadmissionpolicybinding/stayput.guard-authors',
      '--type=merge',
      '-p',
      patch,
    );
  };
  cluster.afterwards(() => install(undefined, 'Deny'));
  await install('6afdda8', 'Audit');
  const stored = {
    valid: { steps: ['1', 'PAUSE'], strategy: 'inplaceonly' },
    key: { stpes: [1, 'pause'] },
    value: { timeout: 10, steps: 'pause' },
  };
  for (const [name, rollout] of Object.entries(stored)) {
    await patiently(() => addPolicy(cluster, rollout, { matchLabels: { policy: name } }, name));
  }
  await install(undefined, 'Deny');
  const tryPolicy = (rollout: object) => {
    const policy = {
      apiVersion: 'stayput.dev/v1alpha1',
      kind: 'RolloutPolicy',
      metadata: { name: 'new' },
    };
    const at = path('rolloutpolicies', cluster.namespace);
    return cluster.kube.create(
      at,
      { ...policy, spec: { selector: {}, rollout } },
      { query: { dryRun: 'All' } },
    );
  };
  for (const rollout of [stored.key, stored.value]) {
    await patiently(() => expect(tryPolicy(rollout)).rejects.toThrow('spec.rollout'));
  }

  const worker = await cluster.startWorker();
  const deploy = (name: string) =>
    cluster.deploy(
      manifestOf('StatefulSet', { name, replicas: 2, metadata: { labels: { policy: name } } }),
    );
  const [valid, key, value] = await Promise.all(Object.keys(stored).map(deploy));
  for (const [workload, cause] of [
    [key, 'unknown key stpes'],
    [value, 'timeout must be a duration'],
  ] as const) {
    const { conditions } = await policyShows(cluster, workload.target.name, 'InvalidOptions', 1);
    expect(conditions[0].message).toContain(cause);
    await guardedAs(cluster, workload, 'InvalidOptions', cause);
  }
  await policyShows(cluster, 'valid', 'Valid', 1);
  await guardedAs(cluster, valid);
  await setImage(cluster, valid, 'app:2');
  expect(await (await startedFor(valid, worker)).reaches('Waiting')).toMatchObject({ updated: 1 });
});

test('deleting the CRD of policies, and so every policy, lifts no guard', async ({ cluster }) => {
  const worker = await cluster.startWorker();
  await addPolicy(cluster, { steps: [1, 'pause'] });
  const cache = await cluster.deploy(manifestOf('StatefulSet'));
  await guardedAs(cluster, cache);
  await setImage(cluster, cache, 'app:2');
  await (await startedFor(cache, worker)).reaches('Waiting');

  cluster.afterwards(() => cluster.kubectl('apply', '--server-side', '-f', CRD));
  await cluster.kubectl('delete', 'crd', 'rolloutpolicies.stayput.dev');
  const { status } = await guardedAs(cluster, cache, 'InvalidOptions', 'CRD');
  expect([status, await isHeld(cluster, cache)]).toEqual(['True', true]);
  expect(await sortedImages(cache)).toEqual(['app:1', 'app:1', 'app:2']);
});
