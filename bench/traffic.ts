import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { isInForce } from '../core/guard/role.js';
import type { KubeObject, Pod, Role } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { unless } from '../kube/errors.js';
import { NodeControl, annotationsFor, findPrograms } from '../sandbox/index.js';
import type { Figure } from './figures.js';
import { type Options, type Rig, TWO_SECONDS } from './rig.js';
import { ServiceProxy } from './service-proxy.js';

const UPGRADES = 20;
const REPLICAS = 4;
const REQUEST_EVERY_MS = 10;

interface Contender {
  namespace: string;
  work: string;
  /** Those of its RolloutPolicy. Absent for the twin. */
  options?: Options;
}

const WITHOUT_POLICY = 'no-policy';
const CONTENDERS: Contender[] = [
  { namespace: 'twin', work: 'Unmanaged' },
  { namespace: 'managed', work: 'Managed, with no options', options: {} },
  {
    namespace: WITHOUT_POLICY,
    work: 'InPlaceOnly, with no admission policy for draining',
    options: { strategy: 'InPlaceOnly' },
  },
];

type Helm = (...args: string[]) => Promise<unknown>;

/** The chart of `helm create`, unedited, upgraded again and again under steady requests. */
export async function* traffic(rig: Rig): AsyncGenerator<Figure> {
  const { kube, sandbox } = rig;
  const { helm: program } = await findPrograms(['helm']);
  const home = {
    HELM_CACHE_HOME: sandbox.dir,
    HELM_CONFIG_HOME: sandbox.dir,
    HELM_DATA_HOME: sandbox.dir,
  };
  const helm: Helm = (...args) =>
    promisify(execFile)(program, args, { env: { ...process.env, ...sandbox.env, ...home } });
  await helm('create', join(sandbox.dir, 'web'));

  const annotations = annotationsFor({ ...TWO_SECONDS, address: 'unroutable' });
  for (const { metadata } of await kube.list<KubeObject>(path('nodes'))) {
    await kube.patch(path('nodes', undefined, metadata.name), { metadata: { annotations } });
  }
  await rig.install();
  const others = {
    key: 'kubernetes.io/metadata.name',
    operator: 'NotIn',
    values: [WITHOUT_POLICY],
  };
  const spec = { matchResources: { namespaceSelector: { matchExpressions: [others] } } };
  await unless(
    [404],
    kube.patch(path('validatingadmissionpolicybindings', undefined, 'stayput.drain'), { spec }),
  );
  await rig.startWorker();
  yield* await Promise.all(CONTENDERS.map((contender) => measure(rig, helm, contender)));
}

async function measure(
  rig: Rig,
  helm: Helm,
  { namespace, work, options }: Contender,
): Promise<Figure> {
  const { kube, sandbox } = rig;
  const upgrade = (tag: number): Promise<unknown> =>
    helm(
      'upgrade',
      '--install',
      'web',
      join(sandbox.dir, 'web'),
      '-n',
      namespace,
      '--wait',
      `--set=replicaCount=${REPLICAS},image.tag=${tag}`,
    );
  const uids = async (): Promise<string[]> =>
    (await kube.list<Pod>(path('pods', namespace))).map(({ metadata }) => metadata.uid);
  await rig.createNamespace(namespace);
  const proxy = await ServiceProxy.start(kube, new NodeControl(sandbox.nodesUrl, namespace));
  await upgrade(1);
  if (options) {
    const policy = {
      apiVersion: 'stayput.dev/v1alpha1',
      kind: 'RolloutPolicy',
      metadata: { name: 'all' },
    };
    await kube.create(path('rolloutpolicies', namespace), {
      ...policy,
      spec: { selector: {}, rollout: options },
    });
    await rig.until<Role>('roles', {}, (roles) => roles.some(isInForce), namespace);
  }

  const before = await uids();
  const answers: Promise<boolean>[] = [];
  const client = setInterval(() => answers.push(proxy.send()), REQUEST_EVERY_MS);
  const startedAt = Date.now();
  try {
    for (let count = 1; count <= UPGRADES; count++) await upgrade(1 + count);
  } finally {
    clearInterval(client);
  }
  const seconds = ((Date.now() - startedAt) / UPGRADES / 1000).toFixed(1);
  const lost = (await Promise.all(answers)).filter((isAnswered) => !isAnswered).length;
  proxy.stop();
  const kept = (await uids()).filter((uid) => before.includes(uid)).length;
  return {
    work: `${work}: ${UPGRADES} upgrades`,
    measured: `${lost} of ${answers.length} requests lost; ${kept} of ${REPLICAS} pods kept; ${seconds} s each`,
  };
}
