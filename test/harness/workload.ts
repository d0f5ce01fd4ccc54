import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import type { SpecInput } from '../../core/api/spec.js';
import type { Status } from '../../core/api/status.js';
import type { Target } from '../../core/api/target.js';
import type { Claim, KubeObject, Pod, Workload as Stored } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { unless } from '../../kube/errors.js';
import { type Entry, type Knobs, annotationsFor } from '../../sandbox/index.js';
import type { Cluster } from './cluster.js';
import { disruptions, restarted, updated } from './observer/disruptions.js';
import type { Evidence, Expectations, Pause } from './observer/evidence.js';
import { Observer, type Snapshot } from './observer/observer.js';
import { byName, isConverged, isReady, selects } from './observer/workloads.js';
import { Run } from './run.js';

type Options = Omit<SpecInput, 'target' | 'change'>;
type Via = { worker?: { taskQueue: string } };

/** A StatefulSet, DaemonSet or Deployment under test. */
export class Workload {
  private asked: Options = {};
  private readonly pauses: Pause[] = [];

  private constructor(
    private readonly cluster: Cluster,
    readonly target: Target,
    private readonly observer: Observer,
  ) {}

  static async open(cluster: Cluster, target: Target): Promise<Workload> {
    return new Workload(cluster, target, await Observer.open(cluster, target));
  }

  /** As it is typed after a command. */
  get ref(): string {
    return `${this.target.kind.toLowerCase()}/${this.target.name}`;
  }

  get path(): string {
    const { kind, namespace, name } = this.target;
    return path(`${kind.toLowerCase()}s` as Resource, namespace, name);
  }

  workflowId({ worker }: Via = {}): string {
    return `${(worker ?? this.cluster.sandbox).taskQueue}/${this.target.namespace}/${this.ref}`;
  }

  get<T extends Stored = Stored>(): Promise<T> {
    return this.cluster.kube.get(this.path);
  }

  /** Sorted by name. */
  async pods(): Promise<Pod[]> {
    const [workload, pods] = await Promise.all([
      this.get(),
      this.cluster.kube.list<Pod>(path('pods', this.target.namespace)),
    ]);
    return pods.filter((pod) => selects(workload, pod.metadata.labels)).sort(byName);
  }

  /** What each pod's spec names for that container. */
  async images(container = 'app'): Promise<(string | undefined)[]> {
    return (await this.pods()).map(
      ({ spec }) =>
        [...spec.containers, ...(spec.initContainers ?? [])].find(({ name }) => name === container)
          ?.image,
    );
  }

  /** What an update in place keeps. */
  async identities() {
    return (await this.pods()).map(({ metadata: { name, uid }, spec, status }) => ({
      name,
      uid,
      node: spec.nodeName,
      ip: status?.podIP,
    }));
  }

  /** The namespace's claims, sorted by name. */
  async claims() {
    const claims = await this.cluster.kube.list<Claim>(
      path('persistentvolumeclaims', this.target.namespace),
    );
    return claims.sort(byName).map(({ metadata: { name, uid }, spec, status }) => ({
      name,
      uid,
      volume: spec.volumeName,
      size: status?.capacity?.storage,
    }));
  }

  until<T>(condition: (now: Snapshot) => T, timeout?: number) {
    return this.observer.until(condition, timeout);
  }

  /** Waits until the controller has seen the newest spec, and every pod is on it and ready. */
  async ready(): Promise<void> {
    await this.observer.catchUp();
    await this.until(({ workload, pods }) => isConverged(workload, pods) && pods.every(isReady));
    await this.cluster.journal.catchUp();
  }

  /** A strategic merge patch by someone other than Stayput. */
  patch(body: object, fieldManager = 'test'): Promise<Stored> {
    return this.cluster.kube.patch(this.path, body, { as: 'strategic', query: { fieldManager } });
  }

  /** Kubernetes dates a write to the second, so only a later second shows who wrote last. */
  async untilLaterSecond(): Promise<void> {
    const { kube } = this.cluster;
    const now = await kube.serverTime();
    while ((await kube.serverTime()) <= now) await sleep(100);
  }

  scale(replicas: number): Promise<Stored> {
    return this.patch({ spec: { replicas } });
  }

  async deletePod(name: string): Promise<void> {
    await this.excuse(name);
    await this.cluster.kube.delete(path('pods', this.target.namespace, name));
  }

  /** Deletes that very pod, never its successor. False if it has gone already. */
  async deleteUnlessGone({ metadata: { name, uid } }: Pod): Promise<boolean> {
    this.observer.excused.add(uid);
    const at = path('pods', this.target.namespace, name);
    const deleted = await unless(
      [404, 409],
      this.cluster.kube.delete(at, { preconditions: { uid } }),
    );
    if (!deleted) this.observer.excused.delete(uid);
    return deleted !== undefined;
  }

  /** Rejects with a 429 where a disruption budget forbids it. */
  async evictPod(name: string): Promise<void> {
    const uid = await this.excuse(name);
    const eviction = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name },
      deleteOptions: { preconditions: { uid } },
    };
    await this.cluster.kube
      .create(path('pods', this.target.namespace, name, 'eviction'), eviction, { retry: false })
      .catch((error: unknown) => {
        this.observer.excused.delete(uid);
        throw error;
      });
  }

  /** Says that the test is about to delete this pod by other means. Resolves with its UID. */
  async excuse(name: string): Promise<string> {
    const { metadata } = await this.cluster.kube.get<Pod>(
      path('pods', this.target.namespace, name),
    );
    this.observer.excused.add(metadata.uid);
    return metadata.uid;
  }

  /** From now on the promises are broken if Stayput changes or deletes the object at that path. */
  addBystander(at: string, object: KubeObject): void {
    this.observer.addBystander(at, object);
  }

  /** Changes how the node treats one pod, for as long as that pod exists. */
  async setKnobs(name: string, knobs: Partial<Knobs>): Promise<void> {
    const metadata = { annotations: annotationsFor(knobs) };
    await this.cluster.kube.patch(path('pods', this.target.namespace, name), { metadata });
  }

  async rollout(change?: SpecInput['change'], options: Options = {}, via: Via = {}): Promise<Run> {
    this.asked = options;
    const run = await this.start('rollout', { change, ...options }, via);
    return this.notingPauses(run, () => options.steps);
  }

  /** Starts a workflow under the workload's own ID, with `target` filled in. */
  start(type: string, input: object = {}, via: Via = {}): Promise<Run> {
    return this.cluster.start(
      type,
      this.workflowId(via),
      { target: this.target, ...input },
      via.worker?.taskQueue,
    );
  }

  /** The newest run under the workload's ID, whoever started it. */
  attach(via: Via = {}): Run {
    const handle = this.cluster.temporal.workflow.getHandle(this.workflowId(via));
    return this.notingPauses(new Run(handle, this.cluster.journal), ({ optionsFrom }) => {
      const options = this.evidence().workload.metadata.annotations?.['stayput.dev/rollout'];
      return optionsFrom?.steps === 'annotation' ? parse(options ?? '')?.steps : undefined;
    });
  }

  /** Counts and judges from now on. Deploying sets the first mark. */
  mark(): Promise<void> {
    return this.observer.mark();
  }

  /** What the observer has seen so far. */
  evidence(): Evidence {
    return this.observer.evidence();
  }

  /** When the API server showed each pod of the namespace turn ready or unready. */
  readiness() {
    return this.observer.readiness;
  }

  /** The journal of its pods since the mark. */
  journal(): Entry[] {
    const { entries, since } = this.observer.evidence();
    return entries.filter(({ sequence }) => sequence > since);
  }

  /** Pods (a DaemonSet's nodes) that really restarted or were recreated, in that order. */
  restartedPods(): string[] {
    return restarted(this.observer.evidence());
  }

  /** Pods that were restarted, recreated or only relabelled, in that order. */
  updatedPods(): string[] {
    return updated(this.observer.evidence());
  }

  /** For each pod, how many writes restarted or removed it. */
  disruptions(): Record<string, number> {
    return disruptions(this.observer.evidence());
  }

  /** Throws unless the promises have held so far, apart from truth and hand-back. */
  keptPromisesSoFar(expected: Expectations = {}): Promise<void> {
    return this.keptPromises({ truth: false, handBack: false, ...expected });
  }

  /** Throws unless all eight promises hold. The last `rollout`'s options are the defaults. */
  async keptPromises(expected: Expectations = {}): Promise<void> {
    const { maxUnavailable, minReady, skip, skipInit } = this.asked;
    const broken = await this.observer.judge({
      maxUnavailable,
      minReady,
      skip,
      skipInit,
      pauses: this.pauses,
      ...expected,
    });
    if (broken.length > 0) throw new Error(`Broken promises:\n${broken.join('\n')}`);
  }

  private notingPauses(run: Run, stepsOf: (status: Status) => Options['steps']): Run {
    run.onWait = (status, wait) => {
      const passedSteps = stepsOf(status)?.slice(0, status.step);
      if (passedSteps?.at(-1) === 'pause') this.pauses.push(Object.assign(wait, { passedSteps }));
    };
    return run;
  }
}
