import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { vi } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { drainObjects } from '../../../admission/drain-policy.js';
import { guardObjects } from '../../../admission/policies.js';
import { policySpecSchema } from '../../../admission/policy-schema.js';
import { wantedObjects } from '../../../admission/wanted-policy.js';
import { WEBHOOK_PATH, webhookConfiguration } from '../../../admission/webhook-configuration.js';
import { IMAGE_ENV } from '../../../bench/rig.js';
import { SEARCH_ATTRIBUTES } from '../../../core/api/temporal-names.js';
import { OBJECT_SIGNALS } from '../../../core/objects/rollout-object.js';
import { SMALL_SERVER } from '../../../local/temporal/dev-server.js';
import { findPrograms } from '../../../sandbox/index.js';
import { command } from '../../harness/command.js';
import { expect, path, test } from '../../harness/index.js';
import { CHART } from './chart-path.js';
import { Release } from './release.js';
import { SANDBOX_RIGHTS, renderSandboxRights } from './sandbox-rights.js';

const REQUIRED = 'image.repository=stayput,temporal.address=temporal:7233';

function template(...sets: string[]) {
  return render(sets.flatMap((set) => ['--set', set]));
}

async function render(flags: string[]) {
  const { helm } = await findPrograms(['helm']);
  const args = ['template', 'stayput', CHART, '-n', 'ops', '--include-crds'];
  const outcome = await command(helm, [...args, ...flags]);
  const objects = parseAllDocuments(outcome.stdout).map((document) => document.toJS());
  return { ...outcome, all: (kind: string) => objects.filter((each) => each?.kind === kind) };
}

test('the Rollout CRD takes the signals that workers deliver', async () => {
  const { all } = await template(REQUIRED);
  const crd = all('CustomResourceDefinition').find(({ spec }) => spec.names.kind === 'Rollout');
  const { signal } = crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
  expect(signal.properties.name.enum).toEqual(OBJECT_SIGNALS);
});

test("the RolloutPolicy CRD has the options' schema (if not: npx tsx test/heavy/chart/write-chart.ts)", async () => {
  const { all } = await template(REQUIRED);
  const crd = all('CustomResourceDefinition').find(
    ({ spec }) => spec.names.kind === 'RolloutPolicy',
  );
  expect(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec).toEqual(policySpecSchema());
});

test("the chart's guard and webhook are those of stayput install", async () => {
  const { all } = await template(REQUIRED, 'pins.tlsSecret=own,pins.ca=authority');
  for (const { kind, metadata, spec } of [
    ...guardObjects('stayput.ops'),
    ...drainObjects('stayput.ops'),
    ...wantedObjects('stayput.ops'),
  ]) {
    const rendered = all(kind).find((each) => each.metadata.name === metadata.name);
    expect(rendered.metadata).toMatchObject(metadata);
    expect(rendered.spec).toEqual(spec);
  }
  const [configuration] = all('MutatingWebhookConfiguration');
  delete configuration.metadata.labels;
  const service = { namespace: 'ops', name: 'stayput', path: WEBHOOK_PATH, port: 443 };
  expect(configuration).toEqual(
    webhookConfiguration({ caBundle: btoa('authority'), service }, 'stayput.ops'),
  );
});

test("the sandbox's rights are the chart's (if not: npx tsx test/heavy/chart/write-chart.ts)", async () => {
  expect(JSON.parse(await readFile(SANDBOX_RIGHTS, 'utf8'))).toEqual(await renderSandboxRights());
});

test('Kubernetes 1.29 cannot limit the workers to dry runs, so there they create no pod unasked', async () => {
  const mayCreatePods = async (set: string) => {
    const { all } = await render(['--kube-version', '1.29.4', '--set', set]);
    const { rules } = all('ClusterRole').find(({ metadata }) => metadata.name === 'stayput:ops');
    return rules.some(
      ({ resources, verbs }) => resources.includes('pods') && verbs.includes('create'),
    );
  };
  expect(await mayCreatePods(REQUIRED)).toBe(false);
  expect(await mayCreatePods(`${REQUIRED},rights.createPods=true`)).toBe(true);
});

test("the chart's version is the package's", async () => {
  const { version } = JSON.parse(await readFile(join(CHART, '../package.json'), 'utf8'));
  expect(parse(await readFile(join(CHART, 'Chart.yaml'), 'utf8')).appVersion).toBe(version);
});

test('with only the image set it has a Temporal, and with an address it has none', async () => {
  const { all } = await template('image.repository=stayput');
  const pod = all('StatefulSet')[0].spec.template;
  const [{ args }] = pod.spec.containers;
  expect(args).toEqual(
    expect.arrayContaining([
      '--ip=127.0.0.1',
      ...SEARCH_ATTRIBUTES.map((name) => `--search-attribute=${name}=Keyword`),
      ...Object.entries(SMALL_SERVER).map((pair) => `--dynamic-config-value=${pair.join('=')}`),
    ]),
  );
  const { podSelector, ingress } = all('NetworkPolicy')[0].spec;
  expect(pod.metadata.labels).toMatchObject(podSelector.matchLabels);
  const workers = all('Deployment')[0].spec.selector;
  expect(ingress).toEqual([{ from: [{ podSelector: workers }], ports: [{ port: 7234 }] }]);
  expect(pod.metadata.labels).not.toMatchObject(workers.matchLabels);
  expect(all('CustomResourceDefinition')).toHaveLength(3);
  expect(all('ValidatingAdmissionPolicy')).toHaveLength(9);

  const given = await template(REQUIRED);
  expect([...given.all('StatefulSet'), ...given.all('NetworkPolicy')]).toEqual([]);
});

test("the benchmark runs workers with the image's memory settings", async () => {
  const settings = Object.entries(IMAGE_ENV).map((pair) => pair.join('='));
  expect(await readFile(join(CHART, '../Dockerfile'), 'utf8')).toContain(
    `ENV ${settings.join(' ')}\n`,
  );
});

test('limited to namespaces and with no pins or guard, it writes only its Lease outside them', async () => {
  const { all } = await template(
    REQUIRED,
    'namespaces={a,b}',
    'pins.enabled=false,guard.enabled=false',
  );
  const verbs = all('ClusterRole')[0].rules.flatMap((rule: { verbs: string[] }) => rule.verbs);
  expect(new Set(verbs)).toEqual(new Set(['get', 'list', 'watch']));
  expect(all('Role').map(({ metadata }) => metadata.namespace)).toEqual(['a', 'b', 'ops', 'ops']);
  const ofItsOwnNamespace = all('Role')
    .slice(2)
    .flatMap((role) => role.rules);
  expect(ofItsOwnNamespace).toMatchObject([{ resources: ['leases'] }, { resources: ['leases'] }]);
  const rules: { resources: string[] }[] = all('Role')[0].rules;
  expect(JSON.stringify(rules)).not.toMatch(/secrets|exec|rolebindings|\*/);
  expect(rules.filter(({ resources }) => resources.includes('roles'))).toMatchObject([
    { verbs: ['get'] },
  ]);
  expect([...all('MutatingWebhookConfiguration'), ...all('Secret')]).toEqual([]);
});

test("the pod asks for nothing that OpenShift's restricted-v2 assigns or forbids", async () => {
  const extras = 'temporal.tls.caSecret=ca,codec.configMap=codec';
  const { spec } = (await template(REQUIRED, extras)).all('Deployment')[0].spec.template;
  expect(spec.securityContext).toEqual({
    runAsNonRoot: true,
    seccompProfile: { type: 'RuntimeDefault' },
  });
  expect(spec.containers.map((each) => each.securityContext)).toEqual([
    {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL', 'NET_RAW'] },
    },
  ]);
  expect(JSON.stringify(spec)).not.toMatch(/"host(Network|PID|IPC|Port|Path)"/);
  expect(new Set(spec.volumes.flatMap(Object.keys))).toEqual(
    new Set(['name', 'secret', 'configMap']),
  );
  // Elsewhere the kubelet accepts runAsNonRoot only if the image's user is a number other than 0.
  expect(await readFile(join(CHART, '../Dockerfile'), 'utf8')).toMatch(/^USER [1-9]\d*(:\d+)?$/m);

  const named = (await template(REQUIRED, 'podSecurityContext.runAsUser=7')).all('Deployment');
  expect(named[0].spec.template.spec.securityContext).toEqual({
    ...spec.securityContext,
    runAsUser: 7,
  });
});

test("Prometheus's headers are flags, and its secrets stay in Secrets", async () => {
  const values = ['headers.X-Scope-OrgID=team-a', 'tokenSecret=token', 'headersSecret=keys'];
  const sets = ['prometheusUrl=https://127.0.0.1', ...values.map((each) => `prometheus.${each}`)];
  const { spec } = (await template(REQUIRED, ...sets)).all('Deployment')[0].spec.template;
  const [{ args, env, volumeMounts }] = spec.containers;
  expect(args).toContain('--prometheus-header=X-Scope-OrgID: team-a');
  expect(args).toContain('--prometheus-token-file=/etc/stayput/prometheus/token');
  expect(volumeMounts).toContainEqual({
    name: 'prometheus',
    mountPath: '/etc/stayput/prometheus',
    readOnly: true,
  });
  expect(spec.volumes).toContainEqual({ name: 'prometheus', secret: { secretName: 'token' } });
  expect(env).toContainEqual({
    name: 'STAYPUT_PROMETHEUS_HEADERS',
    valueFrom: { secretKeyRef: { name: 'keys', key: 'headers' } },
  });
});

test.for([
  ['1.29.4', 'exec', 0],
  ['1.30.0-eks-1', 'sleep', 9],
] as const)(
  'for Kubernetes %s, it uses only what that has',
  async ([version, preStop, policies]) => {
    const { all } = await render(['--kube-version', version, '--set', REQUIRED]);
    const [{ lifecycle, args }] = all('Deployment')[0].spec.template.spec.containers;
    // With that flag, a managed workload would not be told that it has no guard.
    expect(args).not.toContain('--no-guard');
    expect(Object.keys(lifecycle.preStop)).toEqual([preStop]);
    expect(all('ValidatingAdmissionPolicy')).toHaveLength(policies);
  },
);

test.for([
  ['temporal.address=temporal:7233', 'Set image.repository'],
  ['image.repository=stayput,temporal.apiKeySecret=key', 'Set temporal.address'],
  ['image.repository=stayput,temporal.tls.enabled=true', 'Set temporal.address'],
  [`${REQUIRED},namespace={a}`, "'namespace' not allowed"],
  [`${REQUIRED},prometheus.tokenSecret=a`, 'need prometheusUrl'],
  [`${REQUIRED},prometheus.tokenSecret=a,prometheus.serviceAccountToken=true`, 'not both'],
  [`${REQUIRED},pins.tlsSecret=mine`, 'needs pins.ca'],
] as const)('the values %s are refused', async ([set, why]) => {
  const { code, stderr } = await template(set);
  expect(code).toBe(1);
  expect(stderr).toContain(why);
});

test('two restricted pods start, an upgrade keeps the certificate, and uninstall is clean', async ({
  cluster,
}) => {
  const { kube, namespace } = cluster;
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await kube.patch(path('namespaces', undefined, namespace), { metadata: { labels } });
  const release = await Release.install(cluster, {});
  expect(await (await cluster.workload('Deployment', release.name)).pods()).toHaveLength(2);

  const certificate = async () =>
    (await kube.get<{ data: object }>(path('secrets', namespace, `${release.name}-webhook-tls`)))
      .data;
  const first = await certificate();
  await release.upgrade({ logLevel: 'debug' });
  expect(await certificate()).toEqual(first);

  await release.uninstall();
  const kinds =
    'clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingadmissionpolicies,flowschemas,prioritylevelconfigurations,pdb,secrets,sa';
  const instance = `app.kubernetes.io/instance=${release.name}`;
  expect(await cluster.kubectl('get', kinds, '-l', instance, '-o', 'name')).toBe('');
});

test("the workers' account can create and delete the Roles of pins and guards, and no others", async ({
  cluster,
}) => {
  const { namespace } = cluster;
  const release = await Release.install(cluster, { namespaces: [namespace], replicas: 0 });
  const asWorker = (line: string) =>
    cluster.kubectl(
      ...line.split(' '),
      `--as=system:serviceaccount:${namespace}:${release.name}`,
      '--dry-run=server',
    );
  const rule = { apiGroups: ['stayput.dev'], resources: ['persistentpodstates'], verbs: ['get'] };
  for (const name of ['theirs', 'stayput-pins-cache']) {
    await cluster.kube.create(path('roles', namespace), { metadata: { name }, rules: [rule] });
  }
  await cluster.kubectl('create', 'rolebinding', 'theirs', '--role=theirs', '--user=someone');

  // The API server takes a moment to load a new policy.
  const byName = 'named stayput-pins-*';
  await vi.waitFor(() => expect(asWorker('delete role theirs')).rejects.toThrow(byName), 60_000);
  await expect(asWorker('delete rolebinding theirs')).rejects.toThrow(byName);
  await expect(
    asWorker('create role stayput-pins-a --verb=delete --resource=pods'),
  ).rejects.toThrow('may allow only');
  const bind = 'create rolebinding stayput-pins-cache --role=stayput-pins-cache';
  await expect(asWorker(`${bind} --user=someone`)).rejects.toThrow('may bind only');
  expect(await asWorker(`${bind} --serviceaccount=${namespace}:stayput-pins`)).toContain('created');
  expect(await asWorker('delete role stayput-pins-cache')).toContain('deleted');
  await expect(asWorker('label role theirs mine=now')).rejects.toThrow(byName);
  await expect(
    asWorker('create role stayput-guard-a --verb=delete --resource=pods'),
  ).rejects.toThrow('may allow only');
  await expect(asWorker('create deployment mine --image=app:1 --replicas=0')).rejects.toThrow(
    'stayput-probe-*',
  );
  await expect(asWorker('create deployment stayput-probe-a --image=app:1')).rejects.toThrow(
    'no replicas',
  );
  expect(await cluster.kubectl('delete', 'role', 'theirs')).toContain('deleted');
});
