import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Document, isMap, parseAllDocuments } from 'yaml';
import { KINDS } from '../../../core/api/target.js';
import { unless } from '../../../kube/errors.js';
import { type Cluster, type Workload, expect } from '../../harness/index.js';
import { json } from './stayput.js';

/** Other projects' manifests. They are not ours to ship, so the tests of them need this folder. */
export const folder = process.env.STAYPUT_MANIFESTS;

const CONTAINER = ['spec', 'template', 'spec', 'containers', 0];

/** One file, as its authors wrote it but for the namespace. */
export class Published {
  private readonly documents: Document[];

  constructor(readonly name: string) {
    const text = readFileSync(join(folder ?? '', name), 'utf8');
    this.documents = [...parseAllDocuments(text, { version: '1.1' })];
    for (const workload of this.workloads) workload.deleteIn(['metadata', 'namespace']);
  }

  static all(): Published[] {
    const names = folder ? readdirSync(folder).filter((name) => /\.ya?ml$/.test(name)) : [];
    return names.map((name) => new Published(name));
  }

  get workloads(): Document[] {
    return this.documents.filter(
      (each) => isMap(each.contents) && KINDS.some((kind) => kind === each.get('kind')),
    );
  }

  get text(): string {
    return this.documents.map((document) => document.toString({ directives: true })).join('');
  }

  get needsGpu(): boolean {
    return this.workloads.some((workload) => JSON.stringify(workload).includes('nvidia.com/gpu'));
  }

  /** As a tool that owns the whole object does. */
  async replace(cluster: Cluster): Promise<void> {
    const stdin = JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: this.workloads.map((each) => each.toJS()),
    });
    const args = ['replace', '--validate=false', '-n', cluster.namespace, '-f', '-'];
    expect(await cluster.run('kubectl', args, { stdin })).toMatchObject({ code: 0 });
  }

  async deploy(cluster: Cluster): Promise<Workload[]> {
    const deployed = this.workloads.map(async (document) => {
      const manifest = document.toJS();
      const name = manifest.spec.template.spec.serviceAccountName ?? 'default';
      await unless([409], cluster.create('serviceaccounts', { metadata: { name } }));
      return cluster.deploy(manifest);
    });
    return Promise.all(deployed);
  }
}

/** In place for an image, by recreation for an env var, and back again. */
export async function rollOutEdits(cluster: Cluster, published: Published): Promise<void> {
  expect(published.workloads, `the workloads in ${published.name}`).not.toHaveLength(0);
  for (const [index, workload] of (await published.deploy(cluster)).entries()) {
    const document = published.workloads[index];
    const { name, image, env = [] } = document.toJS().spec.template.spec.containers[0];
    const rollOut = (options: Parameters<Workload['rollout']>[1]) =>
      workload.rollout({ manifest: document.toJS() }, options);
    const before = await workload.identities();
    const everyPod = (value: string) => before.map(() => value);
    const newImage = `${image}${image.includes(':') ? '-' : ':'}next`;

    document.setIn([...CONTAINER, 'image'], newImage);
    // The command reads the whole file. The later edits only need the workload.
    const line = `rollout ${workload.ref} -f - --strategy InPlaceOnly`;
    expect(await json(cluster, line, 0, { stdin: published.text })).toMatchObject({
      inPlace: before.length,
    });
    expect(await workload.identities()).toEqual(before);
    expect(await workload.images(name)).toEqual(everyPod(newImage));
    await workload.keptPromises();

    await workload.mark();
    const claims = await workload.claims();
    document.setIn([...CONTAINER, 'env'], [...env, { name: 'EDITED', value: 'yes' }]);
    // With every GPU taken, the old pod has to go before its successor can start.
    const recreation = await rollOut(published.needsGpu ? { maxUnavailable: 1 } : {});
    expect(await recreation.reaches('Succeeded')).toMatchObject({
      inPlace: 0,
      recreated: before.length,
    });
    expect(await workload.claims()).toEqual(claims);
    await workload.keptPromises();

    if (workload.target.kind === 'StatefulSet') continue;
    document.setIn([...CONTAINER, 'image'], `${newImage}2`);
    const canary = await rollOut({ strategy: 'InPlaceOnly', steps: [1, 'pause'] });
    await canary.reaches('Waiting');
    await canary.abort();
    await canary.reaches('RolledBack');
    expect(await workload.images(name)).toEqual(everyPod(newImage));
  }
}
