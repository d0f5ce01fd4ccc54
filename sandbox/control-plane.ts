import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { path } from '../core/objects/paths.js';
import { Kube } from '../kube/client.js';
import type { Child } from '../local/processes/child.js';
import { type Credentials, writeCredentials } from './credentials.js';
import { freePort } from '../local/processes/ports.js';
import { type Processes, without } from '../local/processes/processes.js';

export interface ControlPlaneOptions {
  /** For example `{ MaxUnavailableStatefulSet: true }`. */
  featureGates?: Record<string, boolean>;
  /** Writes an audit log to `auditLog`: a JSON line for each request not made by Kubernetes itself. */
  audit?: boolean;
  signal?: AbortSignal;
}

export interface ControlPlane {
  credentials: Credentials;
  auditLog: string | undefined;
  restartApiServer(): Promise<void>;
}

type Programs = Record<
  'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler',
  string
>;

// Node lifecycle is left out, since it takes a node that sends no heartbeat for dead. The simulated
// nodes do its part.
const controllers = [
  'statefulset',
  'daemonset',
  'deployment',
  'replicaset',
  'disruption',
  'garbagecollector',
  'serviceaccount',
  'namespace',
  'persistentvolume-binder',
  'pvc-protection',
  'pv-protection',
  'ephemeral-volume',
  'resourcequota',
  'clusterrole-aggregation',
  'endpointslice',
  'taint-eviction-controller',
  'horizontalpodautoscaling',
];

export async function startControlPlane(
  dir: string,
  programs: Programs,
  processes: Processes,
  { featureGates = {}, audit, signal }: ControlPlaneOptions,
): Promise<ControlPlane> {
  const port = await freePort();
  const credentials = await writeCredentials(dir, `https://127.0.0.1:${port}`);
  const gates = Object.entries(featureGates).map(([gate, on]) => `--feature-gates=${gate}=${on}`);
  const auditLog = audit ? join(dir, 'audit.jsonl') : undefined;
  const args = [
    ...apiServerArgs(port, credentials),
    `--etcd-servers=${await startEtcd(dir, programs.etcd, processes, signal)}`,
    ...(auditLog ? await auditArgs(dir, auditLog) : []),
    ...gates,
  ];
  const kube = new Kube({ kubeconfig: credentials.kubeconfigs.admin, attempts: 1 });
  const startApiServer = async (): Promise<Child> => {
    const child = processes.start('kube-apiserver', programs['kube-apiserver'], args);
    await child.until(
      async () => (await kube.open('GET', '/readyz', undefined, {})).resume(),
      signal,
    );
    return child;
  };
  let apiServer = await startApiServer();

  const client = (kubeconfig: string): string[] => [
    `--kubeconfig=${kubeconfig}`,
    '--leader-elect=false',
    '--secure-port=0',
    '--kube-api-qps=2000',
    '--kube-api-burst=4000',
    ...gates,
  ];
  processes.start('kube-scheduler', programs['kube-scheduler'], [
    ...client(credentials.kubeconfigs.scheduler),
    // It can miss a claim that is bound within milliseconds, and would look again after five minutes.
    '--pod-max-in-unschedulable-pods-duration=5s',
  ]);
  const controller = processes.start(
    'kube-controller-manager',
    programs['kube-controller-manager'],
    [
      ...client(credentials.kubeconfigs.controllers),
      `--controllers=${controllers.join(',')}`,
      // As kubeadm sets it: admission and RBAC then see each controller as its own user.
      '--use-service-account-credentials',
      '--horizontal-pod-autoscaler-sync-period=1s',
    ],
  );
  // No pod is admitted before its namespace has a service account.
  await controller.until(() => kube.find(path('serviceaccounts', 'default', 'default')), signal);
  kube.close();

  return {
    credentials,
    auditLog,
    async restartApiServer() {
      await apiServer.kill();
      apiServer = await startApiServer();
      kube.close();
    },
  };
}

async function startEtcd(
  dir: string,
  program: string,
  processes: Processes,
  signal: AbortSignal | undefined,
): Promise<string> {
  const clients = `http://127.0.0.1:${await freePort()}`;
  const peers = `http://127.0.0.1:${await freePort()}`;
  const args = [
    `--data-dir=${join(dir, 'etcd')}`,
    `--listen-client-urls=${clients}`,
    `--advertise-client-urls=${clients}`,
    `--listen-peer-urls=${peers}`,
    `--initial-advertise-peer-urls=${peers}`,
    `--initial-cluster=default=${peers}`,
    '--unsafe-no-fsync',
    // A lone member need not wait long to elect itself.
    '--heartbeat-interval=20',
    '--election-timeout=100',
  ];
  const etcd = processes.start('etcd', program, args, without('ETCD_'));
  await etcd.until(async () => (await fetch(`${clients}/health`, { signal })).ok, signal);
  return clients;
}

function apiServerArgs(port: number, credentials: Credentials): string[] {
  return [
    '--bind-address=127.0.0.1',
    `--secure-port=${port}`,
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    `--tls-cert-file=${credentials.certificate}`,
    `--tls-private-key-file=${credentials.key}`,
    `--token-auth-file=${credentials.tokens}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${credentials.serviceAccountKey}`,
    `--service-account-signing-key-file=${credentials.serviceAccountKey}`,
    '--service-cluster-ip-range=10.96.0.0/16',
    '--kubelet-preferred-address-types=InternalIP',
    '--allow-privileged',
    '--disable-admission-plugins=TaintNodesByCondition',
  ];
}

async function auditArgs(dir: string, log: string): Promise<string[]> {
  const file = join(dir, 'audit-policy.json');
  const policy = {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [
      { level: 'None', users: ['system:apiserver', 'system:kube-scheduler', 'nodes'] },
      { level: 'None', userGroups: ['system:serviceaccounts:kube-system'] },
      // One line per request: a watch when it starts, anything else when it ends.
      { level: 'Metadata', verbs: ['watch'], omitStages: ['ResponseComplete'] },
      { level: 'Metadata', omitStages: ['ResponseStarted'] },
    ],
  };
  await writeFile(file, JSON.stringify(policy));
  return [`--audit-policy-file=${file}`, `--audit-log-path=${log}`, '--audit-log-maxsize=10000'];
}
