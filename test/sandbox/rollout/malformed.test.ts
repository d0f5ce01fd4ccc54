import { Refusal, Stayput } from '../../../client/index.js';
import { json } from '../cli/stayput.js';
import { expect, statefulSet, test } from '../../harness/index.js';

const inPod = (spec: unknown) => ({ patch: { spec: { template: { spec } } } });
const inManifest = (more: object) => ({ manifest: { ...statefulSet(), ...more } });

const MALFORMED = [
  [inPod({ containers: [null] }), 'containers[0] must not be null'],
  [inPod({ containers: [{ name: 'app', $patch: 'bogus' }] }), 'must be replace or delete'],
  [inPod({ containers: [{ image: 'cache:2' }] }), 'merge key'],
  [inPod({ containers: ['app'] }), 'rejects the change'],
  [inPod({ containers: [[]] }), 'rejects the change'],
  [inPod({ containers: [{ name: { a: 1 } }] }), 'containers[0].name must be a string'],
  [inPod({ containers: { name: 'app' } }), 'rejects the change'],
  [inPod({ containers: [{ $patch: 'delete' }] }), 'rejects the change'],
  [inPod({ $retainKeys: 7 }), 'rejects the change'],
  [inPod({ '$setElementOrder/containers': ['app'] }), 'rejects the change'],
  [inPod({ '$deleteFromPrimitiveList/': 1, $bogus: 1 }), 'rejects the change'],
  [{ patch: { spec: { template: null } } }, 'rejects the change'],
  [{ patch: { metadata: null } }, 'metadata must be an object'],
  [inManifest({ metadata: { name: 'cache', annotations: 'x' } }), 'annotations must be an object'],
  [inManifest({ metadata: { name: 'cache', labels: { a: 1 } } }), 'labels.a must be a string'],
  [inManifest({ spec: { ...statefulSet().spec, template: null } }), 'rejects the change'],
  [{ manifest: statefulSet({ podSpec: { containers: [null as never] } }) }, 'rejects the change'],
  [{ manifest: statefulSet({ spec: { $patch: 'bogus' } }) }, '$patch'],
] as const;

test('a malformed patch or manifest is refused, and is no outage', async ({ cluster }) => {
  const { target } = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { taskQueue } = cluster.sandbox;
  const stayput = new Stayput(cluster.temporal, { taskQueue, workerTimeoutMs: 60_000 });
  const outcomes = await Promise.all(
    MALFORMED.map(([change]) => stayput.plan({ target, change }).catch((error: unknown) => error)),
  );
  for (const [index, [change, cause]] of MALFORMED.entries()) {
    expect.soft(outcomes[index], JSON.stringify(change)).toBeInstanceOf(Refusal);
    expect.soft(String(outcomes[index]), JSON.stringify(change)).toContain(cause);
  }
  await json(cluster, `rollout sts/cache --patch ${JSON.stringify(MALFORMED[0][0].patch)}`, 2);
});
