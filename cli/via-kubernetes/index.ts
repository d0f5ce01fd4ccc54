import { randomUUID } from 'node:crypto';
import { Unreachable } from '../../client/errors.js';
import type { FollowOptions } from '../../client/follow.js';
import { DEFAULT_LIMIT, type ListOptions, type Listed } from '../../client/history.js';
import { podsOfRollout, withPods } from '../../client/open-run.js';
import { planEach } from '../../client/plans.js';
import type { Report, RunReport } from '../../client/report.js';
import { type Signalled, checkAdvance, noteOn } from '../../client/signal.js';
import type { Advance, Plan, PlanOrRefusal, SignalName } from '../../core/api/contract.js';
import { Refusal } from '../../core/api/refusal.js';
import { type SpecInput, parseRequest } from '../../core/api/spec.js';
import type { PodStatus } from '../../core/api/status.js';
import { type Fleet, type TargetInput, targetOf } from '../../core/api/subject.js';
import { type Target, commandLineName, nameOf } from '../../core/api/target.js';
import { path } from '../../core/objects/paths.js';
import type { ObjectSignal, RolloutObject } from '../../core/objects/rollout-object.js';
import { inspectionOf } from '../../core/preview/inspection.js';
import { Kube, type KubeOptions } from '../../kube/client.js';
import { Unreachable as ClusterUnreachable, hasCode, isRejection } from '../../kube/errors.js';
import { rolloutPath } from '../../kube/rollout-object.js';
import { readUserView } from '../../kube/user-view.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import { followObject } from './follow-object.js';
import { type Reported, isReported, reportOf, warningFor } from './report.js';
import { type Selection, selectWorkloads } from './select.js';
import { watchObject } from './watch-object.js';

/** Reads and steers rollouts through their Rollout objects, with the user's own Kubernetes rights. */
export class ViaKubernetes {
  private readonly kube: Kube;

  constructor(
    options: KubeOptions,
    private readonly workerTimeoutMs = 5000,
  ) {
    try {
      this.kube = new Kube(options);
    } catch (error) {
      throw translated(error);
    }
  }

  get namespace(): string {
    return this.kube.connection.namespace;
  }

  async status(of: TargetInput | Fleet): Promise<Report> {
    const target = workloadOf(of);
    const object = await this.read(target).catch(translate);
    const report = reportOf(object);
    const [warning, pods] = await Promise.all([
      warningFor(this.kube, object),
      this.podsOf(target, report).catch(translate),
    ]);
    return { ...report, pods, warning };
  }

  async plan(spec: SpecInput): Promise<Plan> {
    const { planAsUser } = await import('../../local/plan-as-user.js');
    return planAsUser(this.kube, parseRequest(spec)).catch(translate);
  }

  planAll(specs: SpecInput[]): Promise<PlanOrRefusal[]> {
    return planEach(specs, (spec) => this.plan(spec));
  }

  select(namespace: string, selection: Selection): Promise<Target[]> {
    return selectWorkloads(this.kube, namespace, selection).catch(translate);
  }

  async list({ namespace, running, all, limit = DEFAULT_LIMIT }: ListOptions = {}): Promise<
    Listed[]
  > {
    if (all) throw new Refusal('Only Temporal has earlier runs, so --all needs --via temporal.');
    const objects = await this.kube
      .list<RolloutObject>(path('rollouts', namespace))
      .catch(translate);
    const isOpen = ({ run }: RunReport): number => Number(run.state === 'Running');
    const reported = objects.filter(isReported);
    const warnings = await this.warningsByLease(reported);
    return reported
      .map((object): Report => ({ ...reportOf(object), warning: warnings.get(leaseOf(object)) }))
      .filter((report): report is RunReport => report.run !== undefined)
      .filter((report) => !running || isOpen(report))
      .sort((a, b) => isOpen(b) - isOpen(a) || b.run.startedAt.localeCompare(a.run.startedAt))
      .slice(0, limit)
      .map((report) => ({ ...report, pods: undefined }));
  }

  /** Follows the rollout of the workload's present template, never an earlier one. */
  async wait(of: TargetInput, options: FollowOptions = {}): Promise<Report> {
    return followObject(this.kube, targetOf(of), options).catch(translate);
  }

  follow({ target }: RunReport, options: FollowOptions): Promise<Report> {
    return followObject(this.kube, target as Target, options).catch(translate);
  }

  async signal(
    to: TargetInput | Fleet,
    name: SignalName,
    payload: Advance = {},
  ): Promise<Signalled> {
    checkAdvance(payload);
    const target = workloadOf(to);
    const [before, by] = await Promise.all([this.read(target), this.userName()]).catch(translate);
    const { run, workflow } = before.status;
    if (!run || workflow?.state !== 'Running') {
      throw new Refusal(
        `No rollout of ${nameOf(target)} is running. See: stayput status ${commandLineName(target)} --via kubernetes`,
      );
    }
    const signal: ObjectSignal = { ...payload, name, by, id: randomUUID(), run };
    // A merge patch would keep the step or the reason of the signal before.
    const patch = [{ op: 'add', path: '/spec/signal', value: signal }];
    const { metadata } = await this.kube
      .patch<RolloutObject>(rolloutPath(target), patch, { as: 'json' })
      .catch(translate);
    const after = await this.untilWorkerAnswers(target, (object) =>
      isReported(object) && object.status.observedGeneration >= (metadata.generation ?? 0)
        ? object
        : undefined,
    );
    const report = { ...(reportOf(after ?? before) as RunReport), signal: name };
    if (!after) {
      const warning = `No worker has answered. The Rollout object has the ${name}, which takes effect when a worker returns, unless another signal replaces it.`;
      return { ...report, warning };
    }
    const record = after.status.signals.find(({ id }) => id === signal.id);
    if (record) return { ...report, ignored: noteOn(record) };
    throw new Unreachable(`Another signal replaced the ${name} before a worker had read it.`);
  }

  private async read(target: Target): Promise<Reported> {
    const object = await this.kube.find<RolloutObject>(rolloutPath(target));
    if (isReported(object)) return object;
    throw new Refusal(
      `${nameOf(target)} has no Rollout object with a status. A worker writes one if the workload is managed or has had a run, and the CRDs are installed.`,
    );
  }

  /** The object has only some pods of a large workload, and may be older than a pod. */
  private async podsOf(target: Target, report: Report): Promise<PodStatus[]> {
    const isOpen = report.run?.state === 'Running';
    if (isOpen && report.pods.length >= report.total) return report.pods;
    const view = await readUserView(this.kube, target).catch((error: unknown) => {
      if (error instanceof NoSuchWorkload || hasCode(error, 403)) return undefined;
      throw error;
    });
    if (!view) return report.pods;
    const pods = podsOfRollout(inspectionOf(target, view.cluster, ''), {}, report.pods);
    return isOpen ? withPods(report as RunReport, pods).pods : pods;
  }

  private async userName(): Promise<string> {
    const review = await this.kube.create<{ status: { userInfo: { username: string } } }>(
      path('selfsubjectreviews'),
      {},
    );
    return review.status.userInfo.username;
  }

  /** Undefined after the worker timeout. */
  private untilWorkerAnswers<T>(
    target: Target,
    pick: (object: RolloutObject | undefined) => T | undefined,
  ): Promise<T | undefined> {
    const timeout = AbortSignal.timeout(this.workerTimeoutMs);
    return watchObject(this.kube, target, timeout, pick).catch((error: unknown) =>
      timeout.aborted ? undefined : translate(error),
    );
  }

  /** The objects of one installation share a Lease, so each Lease is read once. */
  private async warningsByLease(objects: Reported[]): Promise<Map<string, string | undefined>> {
    const warnings = new Map<string, string | undefined>();
    for (const object of objects) {
      const lease = leaseOf(object);
      if (!warnings.has(lease)) warnings.set(lease, await warningFor(this.kube, object));
    }
    return warnings;
  }
}

function leaseOf({ status: { workersLease } }: Reported): string {
  return `${workersLease?.namespace}/${workersLease?.name}`;
}

function workloadOf(subject: TargetInput | Fleet): Target {
  if (!('fleet' in subject)) return targetOf(subject);
  throw new Refusal('A fleet has no Rollout object, so it needs --via temporal.');
}

function translated(error: unknown): unknown {
  if (error instanceof ClusterUnreachable) return new Unreachable(error.message);
  if (hasCode(error, 401)) return new Unreachable('Kubernetes does not accept your credentials.');
  if (hasCode(error, 404)) {
    return new Refusal('Kubernetes has no such Rollout object. Are the CRDs installed?');
  }
  return isRejection(error) ? new Refusal(`Kubernetes refuses: ${error.message}`) : error;
}

function translate(error: unknown): never {
  throw translated(error);
}
