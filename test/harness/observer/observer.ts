import type { Target } from '../../../core/api/target.js';
import type {
  Claim,
  KubeObject,
  Pod,
  ReplicaSet,
  Workload,
} from '../../../core/objects/objects.js';
import { type Resource, path } from '../../../core/objects/paths.js';
import { guardName } from '../../../core/guard/role.js';
import type { Watch } from '../../../kube/watch.js';
import type { Cluster } from '../cluster.js';
import type { Bystander, Evidence, Expectations, GuardSample, Sample } from './evidence.js';
import { leftBehind } from './hand-back.js';
import { isCurrentToFlux, isHealthyToArgo } from './health.js';
import { judge } from './promises.js';
import {
  byName,
  fieldsOf,
  isConverged,
  isHeld,
  isReady,
  replicasOf,
  selects,
  strategyOf,
} from './workloads.js';

const CONVERGE_MS = 20_000;

export interface Snapshot {
  workload: Workload;
  pods: Pod[];
  claims: Claim[];
}

/** Gathers evidence on one workload from the nodes' journal and its own watches. */
export class Observer {
  readonly excused = new Set<string>();
  /** Each pod's Ready condition, which controllers act on. It changes later than the journal. */
  readonly readiness: { time: number; pod: string; ready: boolean }[] = [];
  private readonly samples: Sample[] = [];
  private readonly guardSamples: GuardSample[] = [];
  /** Names by UID. */
  private readonly deletedClaims = new Map<string, string>();
  private readonly bystanders: Bystander[] = [];
  private readonly mostReplicas = new Map<string, number>();
  private readonly resource: Resource;
  private since = 0;
  private before!: Workload;
  private workload!: Workload;
  private pods!: Watch<Pod>;
  private claims!: Watch<Claim>;

  private constructor(
    private readonly cluster: Cluster,
    private readonly target: Target,
  ) {
    this.resource = `${target.kind.toLowerCase()}s` as Resource;
  }

  static async open(cluster: Cluster, target: Target): Promise<Observer> {
    const observer = new Observer(cluster, target);
    [observer.pods, observer.claims] = await Promise.all([
      cluster.watch<Pod>('pods', (pod, before) => {
        if (!pod || !before || isReady(pod) === isReady(before)) return;
        observer.readiness.push({ time: Date.now(), pod: pod.metadata.name, ready: isReady(pod) });
      }),
      cluster.watch<Claim>('persistentvolumeclaims', (claim, before) => {
        const lost = claim ? claim.metadata.deletionTimestamp && claim : before;
        if (lost) observer.deletedClaims.set(lost.metadata.uid, lost.metadata.name);
      }),
      cluster.watch<Workload>(observer.resource, (workload) => {
        if (workload?.metadata.name === target.name) observer.sample(workload);
      }),
      cluster.watch<KubeObject>('roles', (role, before) => {
        if ((role ?? before)?.metadata.name === guardName(target)) observer.sampleGuard(role);
      }),
      target.kind === 'Deployment' &&
        cluster.watch<ReplicaSet>('replicasets', (set) => {
          const hash = set?.metadata.labels?.['pod-template-hash'] ?? '';
          const { mostReplicas } = observer;
          mostReplicas.set(hash, Math.max(mostReplicas.get(hash) ?? 0, set?.spec.replicas ?? 0));
        }),
    ]);
    await observer.catchUp();
    return observer;
  }

  until<T>(condition: (now: Snapshot) => T, timeout?: number) {
    const describe = () => {
      const pods = this.snapshot().pods.map((pod) => {
        const why = pod.status?.conditions?.find(({ message }) => message)?.message;
        return `${pod.metadata.name}${isReady(pod) ? '' : ` (${why ?? 'unready'})`}`;
      });
      return `${condition}\nPods: ${pods.join(', ')}\nStatus: ${JSON.stringify(this.workload.status)}`;
    };
    return this.cluster.changes.until(() => condition(this.snapshot()), describe, timeout);
  }

  /** Resolves when the watches and the journal are no older than this call. */
  async catchUp(): Promise<void> {
    const { kube, journal } = this.cluster;
    const { namespace, name } = this.target;
    const [{ metadata }, pods] = await Promise.all([
      kube.get<Workload>(path(this.resource, namespace, name)),
      kube.list<Pod>(path('pods', namespace)),
    ]);
    await this.cluster.until(
      () =>
        Number(this.samples.at(-1)?.resourceVersion) >= Number(metadata.resourceVersion) &&
        pods.every((pod) => this.pods.hasSeen(pod.metadata.resourceVersion)),
    );
    await journal.catchUp();
  }

  async mark(): Promise<void> {
    await this.catchUp();
    this.since = this.cluster.journal.sequence;
    this.before = this.workload;
    this.samples.splice(0, this.samples.length - 1);
    this.guardSamples.splice(0, this.guardSamples.length - 1);
    this.deletedClaims.clear();
  }

  addBystander(path: string, object: KubeObject): void {
    this.bystanders.push({ path, before: object, now: object });
  }

  evidence(): Evidence {
    const { since, samples, excused, bystanders, before, workload } = this;
    const entries = this.cluster.journal.entries.filter(({ labels }) => selects(workload, labels));
    const { pods } = this.snapshot();
    const deletedClaims = [...this.deletedClaims.values()];
    return {
      kind: this.target.kind,
      entries,
      since,
      samples,
      guardSamples: this.guardSamples,
      excused,
      mostReplicas: this.mostReplicas,
      deletedClaims,
      bystanders,
      before,
      workload,
      pods,
    };
  }

  async judge(expected: Expectations): Promise<string[]> {
    await Promise.all([this.catchUp(), this.noteDeletedClaims()]);
    // Truth is judged first: waiting for the controller would give a late pod time to catch up.
    const evidence = this.evidence();
    for (const one of this.bystanders) one.now = await this.cluster.kube.find(one.path);
    const broken = judge(evidence, { ...expected, handBack: false });
    if (broken.length > 0 || expected.handBack === false) return broken;
    const converged = ({ workload, pods }: Snapshot) =>
      isConverged(workload, pods, expected.skip?.length) &&
      leftBehind(this.evidence()).length === 0;
    // If it never converges, the verdict says so.
    await this.until(converged, CONVERGE_MS).catch(() => undefined);
    await this.catchUp();
    return judge(this.evidence(), expected);
  }

  /** The watch may not have reported a deletion yet. */
  private async noteDeletedClaims(): Promise<void> {
    const known = this.claims.values();
    if (known.length === 0) return;
    const { namespace } = this.target;
    const claims = await this.cluster.kube.list<Claim>(path('persistentvolumeclaims', namespace));
    for (const { metadata } of known) {
      const now = claims.find((claim) => claim.metadata.uid === metadata.uid);
      if (!now || now.metadata.deletionTimestamp) {
        this.deletedClaims.set(metadata.uid, metadata.name);
      }
    }
  }

  private sampleGuard(role: KubeObject | undefined): void {
    this.guardSamples.push({
      resourceVersion: role?.metadata.resourceVersion,
      held: role !== undefined && isHeld(role),
      temporary: role?.metadata.annotations?.['stayput.dev/temporary'] !== undefined,
    });
  }

  private snapshot(): Snapshot {
    const { workload } = this;
    const pods = this.pods.values().filter(({ metadata }) => selects(workload, metadata.labels));
    return { workload, pods: pods.sort(byName), claims: this.claims.values().sort(byName) };
  }

  private sample(workload: Workload): void {
    this.workload = workload;
    this.samples.push({
      time: Date.now(),
      resourceVersion: workload.metadata.resourceVersion,
      replicas: replicasOf(workload),
      firstOrdinal: fieldsOf(workload).spec.ordinals?.start ?? 0,
      held: isHeld(workload),
      readsAsFinished: [isHealthyToArgo, isCurrentToFlux].some((is) =>
        is(this.target.kind, workload),
      ),
      container: workload.spec.template.spec?.containers[0]?.name,
      image: workload.spec.template.spec?.containers[0]?.image,
      maxSurge: strategyOf(workload).rollingUpdate?.maxSurge,
      unobserved: fieldsOf(workload).status?.observedGeneration !== workload.metadata.generation,
    });
  }
}
