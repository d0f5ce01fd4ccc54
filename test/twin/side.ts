import { guardName, isInForce } from '../../core/guard/role.js';
import { nodeOf } from '../../core/kinds/daemonset.js';
import type { Pod, ReplicaSet, Workload } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { unless } from '../../kube/errors.js';
import type { Entry } from '../../sandbox/index.js';
import type { Command } from '../harness/command.js';
import { clock } from '../harness/journal.js';
import { isUp } from '../harness/observer/budget.js';
import { byName, fieldsOf, isReady, replicasOf } from '../harness/observer/workloads.js';
import { FIRST, manifestOf, nameOf } from './manifest.js';
import type { Recording } from './measures.js';
import { autoscalerOf } from './metrics-server.js';
import type { Scenario } from './scenario.js';
import type { Site } from './site.js';
import type { Stage } from './stage.js';
import { type Verdict, countsOf, verdictOf } from './status.js';

/** One of a trial's two workloads: how it is written, and what is seen of it. */
export class Side {
  readonly name: string;
  readonly path: string;
  readonly recording: Omit<Recording, 'entries'> = {
    statuses: [],
    listings: [],
    scalings: [],
    losses: new Map(),
  };
  workload?: Workload;
  /** What the manifest says. */
  wanted;
  /** `helm upgrade --wait`, if the last release was one. */
  waiting?: { command: Command; ended?: { code: number | null; at: number } };
  /** The images whose pods are kept from becoming ready, and the pods whose probe fails. */
  readonly held = new Set<string>();
  readonly failing = new Set<string>();

  constructor(
    private readonly stage: Stage,
    readonly site: Site,
    readonly scenario: Scenario,
    readonly note: (line: string) => void,
  ) {
    this.name = nameOf(scenario);
    this.path = path(this.resource, site.namespace, this.name);
    this.wanted = { version: FIRST, replicas: scenario.replicas, strategy: scenario.strategy };
    site.cluster.journal.forget();
    site.onWorkload = (workload) => {
      if (workload.metadata.name !== this.name) return;
      this.workload = workload;
      this.recording.statuses.push({ time: Date.now(), workload });
    };
    site.onReplicaSet = () => {
      const kept = this.replicaSets.map(({ spec, status }) =>
        Math.min(spec.replicas ?? 0, status?.readyReplicas ?? 0),
      );
      this.recording.scalings.push({
        time: Date.now(),
        kept: kept.reduce((sum, each) => sum + each, 0),
      });
    };
    site.onSlice = ({ metadata, endpoints }) => {
      if (metadata.labels?.['kubernetes.io/service-name'] !== this.name) return;
      const ready = (endpoints ?? []).filter(({ conditions }) => conditions?.ready);
      const uids = ready.map(({ targetRef }) => targetRef?.uid ?? '');
      this.recording.listings.push({
        time: Date.now(),
        version: Number(metadata.resourceVersion),
        uids,
      });
    };
  }

  get resource(): Resource {
    return `${this.scenario.kind.toLowerCase()}s` as Resource;
  }

  get ref(): string {
    return `${this.resource}/${this.name}`;
  }

  get manifest() {
    return manifestOf(this.scenario, this.site, this.wanted);
  }

  get entries(): Entry[] {
    return this.site.cluster.journal.entries.filter(({ labels }) => labels.app === this.name);
  }

  /** With those that are terminating. */
  get allPods(): Pod[] {
    return this.site.pods
      .values()
      .filter(({ metadata }) => metadata.labels?.app === this.name)
      .sort(byName);
  }

  get replicaSets(): ReplicaSet[] {
    return this.site.replicaSets
      .values()
      .filter(({ metadata }) => metadata.labels?.app === this.name);
  }

  get pods(): Pod[] {
    return this.allPods.filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  /** The pods that really serve, and that the Service sends requests to. */
  get serving(): Pod[] {
    const latest = new Map(this.entries.map((entry) => [entry.uid, entry]));
    const listed = this.recording.listings.at(-1)?.uids ?? [];
    return this.pods.filter((pod) => {
      const entry = latest.get(pod.metadata.uid);
      return entry && isUp(entry) && isReady(pod) && listed.includes(pod.metadata.uid);
    });
  }

  get replicas(): number {
    return this.workload ? replicasOf(this.workload) : 0;
  }

  get image(): string | undefined {
    return this.workload?.spec.template.spec?.containers[0]?.image;
  }

  /** The pods that have the template's image. */
  get updated(): Pod[] {
    return this.pods.filter(({ spec }) => spec.containers[0]?.image === this.image);
  }

  /** Its pods, but for a DaemonSet's current ones on dead nodes, which Kubernetes keeps too. */
  get podsLeft(): Pod[] {
    const { scenario, site, updated } = this;
    const isKept = (pod: Pod) =>
      scenario.kind === 'DaemonSet' && site.dead.has(nodeOf(pod)) && updated.includes(pod);
    return this.pods.filter((pod) => !isKept(pod));
  }

  get verdict(): Verdict {
    return this.workload ? verdictOf(this.scenario.kind, this.workload) : 'waits';
  }

  get isGuarded(): boolean {
    const name = guardName({ kind: this.scenario.kind, name: this.name });
    return isInForce(this.site.roles.values().find(({ metadata }) => metadata.name === name));
  }

  /** How its status differs from its pods, if it does. */
  get untruth(): string | undefined {
    if (!this.workload) return 'it does not exist';
    const { kind } = this.scenario;
    // A DaemonSet counts nodes, and only those that can get a pod. A StatefulSet counts leaving pods.
    const counted =
      kind === 'StatefulSet'
        ? this.allPods
        : this.pods.filter((pod) => kind !== 'DaemonSet' || !this.site.dead.has(nodeOf(pod)));
    const count = (pods: Pod[]) =>
      kind === 'DaemonSet' ? new Set(pods.map(nodeOf)).size : pods.length;
    const { present, ready } = countsOf(kind, this.workload);
    const [truePresent, trueReady] = [count(counted), count(counted.filter(isReady))];
    if (present === truePresent && ready === trueReady) return undefined;
    return `its status says ${ready} of ${present} pods are ready, and ${trueReady} of ${truePresent} are`;
  }

  /** Its pods as they stand, or undefined while one is on its way to serving or to being gone. */
  get rest(): string | undefined {
    const serving = new Set(this.serving);
    const isStuck = (pod: Pod) => {
      if (this.site.dead.has(nodeOf(pod))) return true;
      const { metadata, spec } = pod;
      const image = spec.containers[0]?.image ?? '';
      const neverReady =
        this.held.has(image) || /-(crash|unready)$/.test(image) || this.failing.has(metadata.uid);
      return neverReady && !metadata.deletionTimestamp;
    };
    if (!this.allPods.every((pod) => serving.has(pod) || isStuck(pod))) return undefined;
    const pods = this.allPods.map(
      (pod) => `${pod.metadata.uid} ${pod.spec.containers[0]?.image} ${serving.has(pod)}`,
    );
    // On a busy machine seconds pass between a ReplicaSet's new size and its pods.
    const isResizing = ({ spec, status }: ReplicaSet) => spec.replicas !== status?.replicas;
    if (this.replicaSets.some(isResizing)) return undefined;
    const versions = [this.workload, ...this.replicaSets].map(
      (each) => each?.metadata.resourceVersion,
    );
    return `${versions.join()} ${pods.join()}`;
  }

  async create(): Promise<void> {
    const { name, scenario, site, stage } = this;
    const { cluster } = site;
    const add = async (resource: Resource, manifest: { metadata: object; spec: object }) => {
      await cluster.create(resource, manifest);
      cluster.afterwards(() => cluster.kube.delete(path(resource, site.namespace, name)));
    };
    cluster.afterwards(() => unless([404], cluster.kube.delete(this.path)));
    await add('services', {
      metadata: { name },
      spec: { selector: { app: name }, ports: [{ port: 80 }] },
    });
    if (scenario.budget) {
      const selector = { matchLabels: { app: name } };
      // Kubernetes can hold a DaemonSet only to a plain minimum.
      const spare = Number(scenario.budget === 'one pod');
      const limit =
        scenario.kind === 'DaemonSet'
          ? { minAvailable: scenario.replicas - spare }
          : { maxUnavailable: spare };
      await add('poddisruptionbudgets', { metadata: { name }, spec: { selector, ...limit } });
    }
    if (scenario.helm) {
      const query = { labelSelector: `owner=helm,name=${name}` };
      cluster.afterwards(() => cluster.kube.delete(path('secrets', site.namespace), {}, { query }));
      await this.succeeds(this.helmUpgrade());
    } else await cluster.create(this.resource, this.manifest);
    if (scenario.autoscaled) {
      stage.loads.set(site.namespace, scenario.replicas);
      await add('horizontalpodautoscalers', autoscalerOf(scenario.kind, name));
    }
  }

  patch(patch: object, at = this.path): Promise<unknown> {
    return this.site.cluster.kube.patch(at, patch);
  }

  kubectl(...args: string[]): Command {
    const { cluster, namespace } = this.site;
    return cluster.run(cluster.sandbox.programs.kubectl, [...args, '-n', namespace]);
  }

  helm(args: string[], stdin?: string): Command {
    const { program, env } = this.stage.helm!;
    const { cluster, namespace } = this.site;
    return cluster.run(program, [...args, '--force-conflicts', '-n', namespace], { env, stdin });
  }

  helmUpgrade(...flags: string[]): Command {
    const args = ['upgrade', this.name, this.stage.helm!.chart, '--install', '-f', '-'];
    return this.helm(
      [...args, '--disable-openapi-validation', ...flags],
      JSON.stringify({ workload: this.manifest }),
    );
  }

  async succeeds(command: Command): Promise<void> {
    const { code, stderr } = await command;
    if (code !== 0) {
      throw new Error(
        `A command failed for the ${this.site.isManaged ? 'managed side' : 'twin'}: ${stderr}`,
      );
    }
  }

  /** Says that the scenario itself is about to take these pods down. */
  loses(pods: Pod[]): void {
    for (const { metadata } of pods) this.recording.losses.set(metadata.uid, Date.now());
  }

  story(): string[] {
    const label = this.site.isManaged ? 'managed' : '   twin';
    const ofPods = this.site.cluster.journal.tail(1500).filter((line) => line.includes(this.name));
    const ofStatus = this.recording.statuses.map(({ time, workload }) => {
      const { kind } = this.scenario;
      const reasons = fieldsOf(workload).status?.conditions?.map(({ reason }) => reason);
      return `${clock(time)} ${verdictOf(kind, workload)} ${JSON.stringify(countsOf(kind, workload))} ${reasons ?? ''}`;
    });
    return [...ofPods, ...ofStatus].map((line) => line.replace(' ', ` ${label} `));
  }
}
