import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { file, json, text } from './stayput.js';

function inContext(cluster: Cluster, stdin?: object) {
  const config = parse(readFileSync(cluster.sandbox.kubeconfig, 'utf8'));
  config.contexts[0].context.namespace = cluster.namespace;
  const KUBECONFIG = file(cluster, 'kubeconfig', stringify(config));
  return { env: { KUBECONFIG }, namespace: false, stdin: JSON.stringify(stdin) };
}

test.concurrent("with no -n, a command acts in the context's namespace", async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { target } = cache;
  const spec = { target: { kind: 'StatefulSet', name: 'cache' } };
  const ask = (line: string, stdin?: object) => json(cluster, line, 0, inContext(cluster, stdin));

  expect(await ask('rollout sts/cache --image app=cache:2')).toMatchObject({ target });
  expect(await ask('status sts/cache')).toMatchObject({ target });
  expect(await ask('plan -f -', statefulSet({ replicas: 1 }))).toMatchObject({ target });
  expect(await ask('plan --spec -', spec)).toMatchObject({ target });
  expect(await ask('unpin sts/cache')).toMatchObject({ policy: 'None' });
  expect(
    await ask('fleet --plan -f -', { name: 'all', waves: [{ members: [{ spec }] }] }),
  ).toMatchObject({ waves: [{ members: [{ target }] }] });
  expect(await ask('list')).toMatchObject([{ target }]);
});

test.concurrent('no kubeconfig means default, and a broken one is refused', async ({ cluster }) => {
  const using = (KUBECONFIG: string) => ({ env: { KUBECONFIG }, namespace: false });
  const plan = `plan sts/${cluster.namespace}`;
  const none = using(`${cluster.sandbox.dir}/no-such-kubeconfig`);
  expect(await text(cluster, plan, 2, none)).toContain(`default/${cluster.namespace}`);

  const broken = using(file(cluster, 'kubeconfig', 'current-context: gone'));
  expect(await text(cluster, plan, 2, broken)).toMatch(/no context "gone".* -n/);
  expect(await text(cluster, `${plan} -n shop`, 2, broken)).toContain(`shop/${cluster.namespace}`);
});
