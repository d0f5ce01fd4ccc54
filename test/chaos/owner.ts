import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { KubeObject } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { findPrograms } from '../../sandbox/index.js';
import type { CommandOptions } from '../harness/command.js';
import type { Cluster } from '../harness/index.js';
import { type Version, manifestOf, nameOf, newVersion, oldVersion } from './manifest.js';
import { rolloutOptions } from './options.js';
import type { Scenario } from './scenario.js';
import type { Stage } from './stage.js';

export interface Helm {
  program: string;
  /** Its one template is the value `workload`. */
  chart: string;
  env: Record<string, string>;
}

export async function prepareHelm(dir: string): Promise<Helm> {
  const { helm: program } = await findPrograms(['helm']);
  const home = await mkdtemp(join(dir, 'helm-'));
  const chart = join(home, 'app');
  await mkdir(join(chart, 'templates'), { recursive: true });
  await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
  await writeFile(join(chart, 'templates', 'app.yaml'), '{{ toYaml .Values.workload }}\n');
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  return { program, chart, env };
}

/** The tool that owns a trial's manifest. Its commands resolve with whether they succeeded. */
export class Owner {
  constructor(
    private readonly stage: Stage,
    private readonly scenario: Scenario,
    private readonly cluster: Cluster,
    private readonly note: (line: string) => void,
  ) {}

  /** Creates the workload, on the old version. */
  async create(): Promise<void> {
    const { stage, scenario, cluster } = this;
    const version = oldVersion(scenario);
    if (scenario.helm) {
      const query = { labelSelector: `owner=helm,name=${nameOf(scenario)}` };
      cluster.afterwards(() =>
        cluster.kube.delete(path('secrets', cluster.namespace), {}, { query }),
      );
      if (await this.apply(version, true)) return;
      throw new Error('Helm could not create the workload.');
    }
    // What `kubectl apply` would send, with no process to start.
    const manifest = this.manifest(version);
    const applied = {
      'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(manifest),
    };
    const annotations = {
      ...(manifest.metadata as KubeObject['metadata']).annotations,
      ...applied,
    };
    await stage.api.use(() =>
      cluster.kube.create(
        path(`${scenario.kind.toLowerCase()}s` as Resource, cluster.namespace),
        { ...manifest, metadata: { ...manifest.metadata, annotations } },
        { query: { fieldManager: 'kubectl-client-side-apply' } },
      ),
    );
  }

  /** `force` lets Helm take fields that another manager has set. */
  apply(version: Version, force = false): Promise<boolean> {
    const manifest = this.manifest(version);
    this.note(`applying ${JSON.stringify(version)}`);
    if (!this.scenario.helm) {
      const args = ['apply', '--validate=false', '--openapi-patch=false', '-f', '-'];
      return this.kubectl(args, JSON.stringify(manifest));
    }
    const { chart } = this.stage.helm!;
    const args = ['upgrade', nameOf(this.scenario), chart, '--install', '-f', '-'];
    const values = JSON.stringify({ workload: manifest });
    return this.helm([...args, '--disable-openapi-validation'], force, values);
  }

  kubectl(args: string[], stdin?: string): Promise<boolean> {
    return this.run('kubectl', this.cluster.sandbox.programs.kubectl, args, { stdin });
  }

  helm(args: string[], force: boolean, stdin?: string): Promise<boolean> {
    const { program, env } = this.stage.helm!;
    return this.run('helm', program, force ? [...args, '--force-conflicts'] : args, { env, stdin });
  }

  private manifest(version: Version) {
    const options = rolloutOptions(this.stage, this.scenario, newVersion(this.scenario));
    return manifestOf(this.scenario, version, options);
  }

  private async run(name: string, program: string, args: string[], options: CommandOptions) {
    const { stage, cluster } = this;
    this.note(`${name} ${args.join(' ')}`);
    const { code, stderr } = await stage.api.use(() =>
      cluster.run(program, [...args, '-n', cluster.namespace], options),
    );
    this.note(`${name} ${code === 0 ? 'succeeded' : `failed: ${stderr.trim().slice(-300)}`}`);
    return code === 0;
  }
}
