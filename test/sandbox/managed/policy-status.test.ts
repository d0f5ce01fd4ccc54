import { describe } from 'vitest';
import { RECIPES } from '../../../core/api/recipes.js';
import { workloadOptions } from '../../../core/api/spec.js';
import type { RolloutPolicy } from '../../../core/objects/objects.js';
import { type Cluster, expect, path, test } from '../../harness/index.js';
import { addPolicy, annotated, guardedAs, manifestOf, setImage, startedFor } from './managing.js';
import { policyShows } from './policy.js';

/** As Argo CD or a script sends it, with no validation asked for. Resolves with the rejection. */
function rejectionOf(cluster: Cluster, spec: object) {
  const policy = {
    apiVersion: 'stayput.dev/v1alpha1',
    kind: 'RolloutPolicy',
    metadata: { name: 'p' },
  };
  const query = { dryRun: 'All', fieldValidation: 'Ignore' };
  return cluster.kube
    .create<RolloutPolicy>(
      path('rolloutpolicies', cluster.namespace),
      { ...policy, spec },
      { query },
    )
    .then(
      (stored) => void expect(stored.spec).toEqual(spec),
      (error: Error) => error.message,
    );
}

describe.concurrent('RolloutPolicies', () => {
  test('layer by priority, key by key, and say what they select', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const team = { matchLabels: { team: 'a' } };
    await addPolicy(
      cluster,
      { steps: [2, 'pause'], order: { by: 'zone' }, timeout: '5m' },
      {},
      'base',
      -1,
    );
    await addPolicy(cluster, { steps: [1, 'pause'], order: { last: ['cache-0'] } }, team, 'team');
    const metadata = { ...annotated({ timeout: '6m' }).metadata, labels: team.matchLabels };
    const cache = await cluster.deploy(manifestOf('StatefulSet', { metadata }));
    await cluster.deploy(manifestOf('Deployment', { replicas: 1 }));
    await guardedAs(cluster, cache);
    expect(await policyShows(cluster, 'base', 'Valid', 2)).toMatchObject({
      workloads: ['deploy/web', 'sts/cache'],
    });
    await policyShows(cluster, 'team', 'Valid', 1);
    expect(await cluster.kubectl('get', 'rolloutpolicies')).toMatch(/base +-1 +2 +True/);

    await setImage(cluster, cache, 'app:2');
    expect(await (await startedFor(cache, worker)).reaches('Waiting')).toMatchObject({
      updated: 1,
      optionsFrom: {
        steps: 'RolloutPolicy team',
        'order.by': 'RolloutPolicy base',
        'order.last': 'RolloutPolicy team',
        timeout: 'annotation',
      },
    });

    await addPolicy(cluster, {}, team, 'rival');
    for (const name of ['team', 'rival']) {
      const { conditions } = await policyShows(cluster, name, 'SamePriority', 1);
      expect(conditions[0].message).toContain('rival, team select sts/cache');
    }
    await policyShows(cluster, 'base', 'Valid', 2);
    await cluster.kubectl('label', cache.ref, 'team-');
    await policyShows(cluster, 'team', 'Valid', 0);

    await addPolicy(cluster, { checks: [{ name: 'up', query: 'up', min: 1 }] }, {}, 'checks', 5);
    const { conditions } = await policyShows(cluster, 'checks', 'InvalidOptions', 2);
    expect(conditions[0].message).toMatch(/^For deploy\/web: .*must go with a timed step/);
  });

  test('with a typo are rejected by the API server, which names it', async ({ cluster }) => {
    const hook = (http: object) => ({ hooks: { afterReady: [{ http: { port: 80, ...http } }] } });
    const typos: [object, string][] = [
      [{ rollout: { stpes: [1] } }, 'Unknown key spec.rollout.stpes.'],
      [{ rollouts: {}, priorty: 1 }, 'spec.priorty'],
      [{ rollout: hook({ pth: '/' }) }, 'spec.rollout.hooks.afterReady[].http.pth'],
      [{ rollout: { windows: [{ from: '01:00', to: '02:00', day: ['Mon'] }] } }, 'windows[].day'],
      [{ rollout: { target: {} } }, 'spec.rollout.target'],
      [
        { selector: { matchExpressions: [{ key: 'a', operator: 'NotIn', value: 'b' }] } },
        '[].value',
      ],
      [{ rollout: { steps: [1, 'puase'] } }, 'spec.rollout.steps[1]'],
      [{ rollout: { onFailure: 'Revert' } }, 'Pause|Rollback'],
      [{ rollout: { timeout: '10' } }, 'spec.rollout.timeout'],
      [{ rollout: { maxUnavailable: 0 } }, 'spec.rollout.maxUnavailable'],
      [{ rollout: { restartInPlace: 'yes' } }, 'must be of type boolean'],
      [{ rollout: hook({ port: undefined }) }, 'http.port: Required'],
    ];
    for (const [spec, cause] of typos) {
      expect(await rejectionOf(cluster, { selector: {}, ...spec })).toContain(cause);
    }
    expect(await cluster.kubectl('explain', 'rolloutpolicy.spec.rollout.skipInit')).toContain(
      'Init containers that need not run again',
    );
  });

  test('that a worker can read are stored as they were written', async ({ cluster }) => {
    const activity = { name: 'pay', taskQueue: 'billing', input: { any: [{ thing: null }] } };
    for (const rollout of [
      ...Object.values(RECIPES),
      { strategy: 'inplaceonly', onFailure: 'ROLLBACK', recipe: 'Etcd', group: 'zones' },
      { steps: [0, '2', '12.5%', 'Pause', '1h30m'], maxUnavailable: '25%', after: ['sts/db'] },
      { windows: [{ days: ['sat'], from: '22:00', to: '24:00' }], maxUnavailable: '2' },
      {
        hooks: {
          beforeUpdate: [{ activity }, { http: { port: 'admin', headers: { 'X-A': 'b' } } }],
        },
      },
      { shell: { env: { PORT: 6379, RATIO: 0.5, NAME: 'a' } } },
      { checks: [{ name: 'errors', query: 'rate(errors[1m])', max: 0.01 }] },
    ]) {
      workloadOptions.parse(rollout);
      expect(await rejectionOf(cluster, { selector: {}, rollout })).toBeUndefined();
    }
  });
});
