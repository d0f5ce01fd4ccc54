import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { EVICTION_WEBHOOK } from '../../../core/disruption/role.js';
import type { Container, Deployment, PodSpec } from '../../../core/objects/objects.js';
import { built } from '../../../local/processes/built.js';
import { findPrograms, freePort } from '../../../sandbox/index.js';
import { without } from '../../../local/processes/processes.js';
import type { Command, Outcome } from '../../harness/command.js';
import { type Cluster, path } from '../../harness/index.js';
import { sendReview } from '../../harness/review.js';
import { CHART } from './chart-path.js';
import { type Job, kubeconfigOf, runJob, withJobs } from './jobs.js';

export const ALL_RIGHTS = { exec: true, logs: true, createPods: true, deleteClaims: true };

type Values = { temporal?: object; [key: string]: unknown };
type Volume = { name: string; secret?: { secretName: string }; configMap?: { name: string } };

/** The chart, installed by Helm into a test's namespace. */
export class Release {
  readonly taskQueue: string;
  readonly installation: string;
  private readonly applied = new Set<string>();

  private constructor(
    private readonly cluster: Cluster,
    private readonly program: string,
    readonly name: string,
    readonly ports: { health: number; webhook: number },
  ) {
    this.taskQueue = `queue-${cluster.namespace}`;
    this.installation = `${name}.${cluster.namespace}`;
  }

  /** One that is not installed yet. */
  static async named(cluster: Cluster, name = `stayput-${cluster.namespace}`): Promise<Release> {
    const { helm } = await findPrograms(['helm']);
    const ports = { health: await freePort(), webhook: await freePort() };
    const release = new Release(cluster, helm, name, ports);
    // The sandbox runs no Job, so Helm would wait for the hooks for ever.
    cluster.afterwards(() => release.helm(['uninstall', name, '--ignore-not-found', '--no-hooks']));
    return release;
  }

  static async install(cluster: Cluster, values: Values): Promise<Release> {
    const release = await Release.named(cluster);
    await release.upgrade(values);
    return release;
  }

  async upgrade(values: Values): Promise<void> {
    const args = ['upgrade', '--install', this.name, CHART, '--skip-crds', '-f', '-'];
    await this.helm(args, this.valuesFor(values));
  }

  /** As Argo CD does: renders the chart with no cluster, and applies it. Resolves with the text. */
  async sync(values: Values): Promise<string> {
    const args = ['template', this.name, CHART, '--no-hooks', '-f', '-'];
    const text = await this.helm(args, this.valuesFor(values));
    // A Job runs only once, but running it again shows that one of a later version changes nothing.
    for (const job of (await this.apply(text)).filter(({ kind }) => kind === 'Job')) {
      const { code, stderr } = await runJob(this.cluster, job);
      if (code !== 0) throw new Error(stderr);
    }
    return text;
  }

  async applyHooks(): Promise<Job[]> {
    return this.apply(await this.helm(['get', 'hooks', this.name]));
  }

  private async apply(stdin: string): Promise<Job[]> {
    const kubectl = (...args: string[]) => this.cluster.run('kubectl', [...args, '-f-'], { stdin });
    if (!this.applied.has(stdin)) this.cluster.afterwards(() => kubectl('delete', '--wait=false'));
    this.applied.add(stdin);
    const { code, stderr } = await kubectl('apply');
    if (code !== 0) throw new Error(stderr);
    return parseAllDocuments(stdin).flatMap((document) => document.toJS() ?? []);
  }

  private valuesFor(values: Values): string {
    return JSON.stringify({
      image: { repository: 'stayput' },
      ...values,
      temporal: {
        address: this.cluster.sandbox.temporalAddress,
        taskQueue: this.taskQueue,
        ...values.temporal,
      },
      listenHost: '127.0.0.1',
      healthPort: this.ports.health,
      // A Service leads nowhere in the sandbox, so the API server must never call this webhook.
      pins: { port: this.ports.webhook, namespaceSelector: { matchLabels: { no: 'such' } } },
    });
  }

  /** Does a kubelet's part: the Deployment's own arguments, variables, volumes and account. */
  async startWorker(resolve = (address: string) => address): Promise<Pick<Command, 'kill'>> {
    const { kube, namespace, sandbox } = this.cluster;
    const { spec } = (await kube.get<Deployment>(path('deployments', namespace, this.name))).spec
      .template;
    const { args, env } = spec.containers[0] as Required<Container>;
    const root = await this.mount(spec, spec.containers[0]);
    const rooted = (text: string) => text.replace('/etc/stayput', `${root}/etc/stayput`);
    const variables = without('TEMPORAL_');
    for (const name of Object.keys(sandbox.env)) variables[name] = undefined;
    for (const { name, value, valueFrom } of env) {
      const from = valueFrom?.secretKeyRef;
      variables[name] = from
        ? (await this.contentOf({ name, secret: { secretName: from.name } }))[from.key]
        : rooted(value!);
    }
    variables.TEMPORAL_ADDRESS = resolve(variables.TEMPORAL_ADDRESS!);
    variables.KUBECONFIG = await kubeconfigOf(this.cluster, spec.serviceAccountName!);
    const command = [built('cli/main.js'), ...args.map(rooted)];
    const worker = this.cluster.run(process.execPath, command, {
      env: { ...variables, HOME: root },
    });
    await worker.prints('worker ready');
    return { kill: worker.kill };
  }

  /** A folder with the container's Secrets and ConfigMaps, each under its mount path. */
  async mount(spec: PodSpec, { volumeMounts = [] }: Container): Promise<string> {
    const root = await mkdtemp(join(this.cluster.sandbox.dir, 'pod-'));
    for (const { name, mountPath } of volumeMounts) {
      const volume = (spec.volumes as Volume[]).find((each) => each.name === name)!;
      await mkdir(join(root, mountPath), { recursive: true });
      for (const [file, content] of Object.entries(await this.contentOf(volume))) {
        await writeFile(join(root, mountPath, file), content);
      }
    }
    return root;
  }

  /** Runs `helm uninstall` with its hooks, and resolves with how their Jobs ended. */
  async uninstall(): Promise<Outcome[]> {
    const { result: failure, jobs } = await withJobs(this.cluster, () =>
      this.helm(['uninstall', this.name]).then(
        () => undefined,
        (error: Error) => error.message,
      ),
    );
    if (failure) throw new Error([failure, ...jobs.map(({ stderr }) => stderr)].join('\n'));
    return jobs;
  }

  /** Calls a webhook as the API server would: by the Service's name, trusting only the caBundle. */
  async review(request: object, name = 'pins.stayput.dev', atPath?: string) {
    const { kube, namespace } = this.cluster;
    const { webhooks } = await kube.get(
      path('mutatingwebhookconfigurations', undefined, `${this.name}-pins`),
    );
    const { caBundle, service } = webhooks.find((each) => each.name === name).clientConfig;
    return sendReview(
      `https://127.0.0.1:${this.ports.webhook}${atPath ?? service.path}?timeout=5s`,
      { servername: `${this.name}.${namespace}.svc`, ca: atob(caBundle) },
      { namespace, ...request },
    );
  }

  /** Whether the worker looks at an eviction that comes by its webhook's path, or by another. */
  async takesEvictions(atPath?: string): Promise<boolean> {
    const eviction = { kind: { kind: 'Eviction' }, name: 'cache-0' };
    const { warnings = [] } = await this.review(eviction, EVICTION_WEBHOOK, atPath);
    return !warnings.join().includes('path does not match');
  }

  async helm(args: string[], stdin?: string): Promise<string> {
    const all = [...args, '-n', this.cluster.namespace];
    const { code, stdout, stderr } = await this.cluster.run(this.program, all, { stdin });
    if (code !== 0) throw new Error(`helm ${args[0]}: ${stderr}`);
    return stdout;
  }

  /** What the API server has refused to the chart's account, from its audit log. */
  async denials(): Promise<string[]> {
    const { namespace, auditLog } = this.cluster;
    const user = `"username":"system:serviceaccount:${namespace}:${this.name}"`;
    const denied = auditLog
      .events(user)
      .filter(({ annotations }) => annotations?.['authorization.k8s.io/decision'] === 'forbid')
      .map(({ verb, objectRef: { resource, namespace } = {} }) => {
        return `${verb} ${resource}${namespace ? '' : ' everywhere'}`;
      });
    return [...new Set(denied)];
  }

  private async contentOf({ secret, configMap }: Volume): Promise<Record<string, string>> {
    const { kube, namespace } = this.cluster;
    const at = secret
      ? path('secrets', namespace, secret.secretName)
      : path('configmaps', namespace, configMap!.name);
    const { data } = await kube.get<{ data: Record<string, string> }>(at);
    return Object.fromEntries(
      Object.entries(data).map(([key, value]) => [key, secret ? atob(value) : value]),
    );
  }
}
