import type { Logger } from 'pino';
import type { Runtime } from '../activities/runtime.js';
import { policiesSelecting, readManaged } from '../core/api/managed.js';
import type { Target } from '../core/api/target.js';
import { listOf } from '../core/api/text.js';
import type { Admission } from '../core/guard/next-step.js';
import { POLICY_PURPOSES, type PolicyPurpose, admissionPolicyName } from '../core/guard/objects.js';
import { guardName, guardedBy } from '../core/guard/role.js';
import type { KubeObject, Role, RoleBinding, RolloutPolicy } from '../core/objects/objects.js';
import { type Resource, path } from '../core/objects/paths.js';
import { KEYS } from '../core/stored/keys.js';
import { Watch } from '../kube/watch.js';
import type { Summary } from './workloads.js';

/** The workloads that a change concerns: one, a namespace's, or with neither, all. */
export interface Scope {
  target?: Target;
  namespace?: string;
}

export interface GuardObjects {
  role?: Role;
  binding?: RoleBinding;
}

const ADMISSION = ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'] as const;

/** Watches all that makes a workload managed or guarded, apart from the workload itself. */
export class GuardWatches {
  private readonly watches: { resource: Resource; watch: Watch<KubeObject> }[] = [];
  /** By resource, namespace and name. */
  private readonly objects = new Map<string, KubeObject>();
  private readonly policies = new Map<string, RolloutPolicy[]>();
  private readonly listeners: ((scope: Scope) => void)[] = [];
  private lastSummary = '';
  private onListed = (): void => undefined;
  /** Resolves once everything has been listed for the first time. */
  readonly listed = new Promise<void>((resolve) => (this.onListed = resolve));

  constructor(
    private readonly runtime: Runtime,
    private readonly log: Logger,
  ) {
    const { namespaces = [undefined], guardName: installation } = runtime.policy;
    for (const resource of ADMISSION) {
      this.watch(resource, undefined, `${KEYS.guard}=${installation}`, () => this.stateChanged());
    }
    for (const namespace of namespaces) {
      for (const resource of ['roles', 'rolebindings'] as const) {
        this.watch(resource, namespace, KEYS.guard, (object) => {
          const target = guardedBy(object);
          if (target) this.notify({ target });
        });
      }
      this.watch('rolloutpolicies', namespace, undefined, (policy, exists) => {
        const { namespace: own = '', uid } = policy.metadata;
        const others = (this.policies.get(own) ?? []).filter((each) => each.metadata.uid !== uid);
        this.policies.set(own, exists ? [...others, policy] : others);
        this.notify({ namespace: own });
      });
    }
  }

  /** False until everything has been listed, and while a watch is broken. */
  get isLive(): boolean {
    return this.watches.every(({ watch }) => watch.live);
  }

  /** What the worker may not watch. It then leaves every guard as it is. */
  get forbidden(): Resource[] {
    const denied = this.watches.filter(({ watch }) => watch.absent?.code === 403);
    return [...new Set(denied.map(({ resource }) => resource))];
  }

  /** Set if any of the guard's admission policies, or of their bindings, does not exist. */
  get notInstalled(): Extract<Admission, { kind: 'notInstalled' }> | undefined {
    const { guardName: installation } = this.runtime.policy;
    const missing = POLICY_PURPOSES.filter((purpose) => !this.has(purpose));
    if (missing.length === 0) return undefined;
    const names = missing.map((purpose) => admissionPolicyName(installation, purpose));
    const lack =
      missing.length < POLICY_PURPOSES.length
        ? `lacks the admission policy or binding ${listOf(names)}`
        : 'is not installed';
    const why = this.isServed('validatingadmissionpolicies')
      ? `the guard ${installation} ${lack} (see stayput install)`
      : 'the guard needs Kubernetes 1.30 or later';
    return { kind: 'notInstalled', why, missing };
  }

  private has(purpose: PolicyPurpose): boolean {
    const name = admissionPolicyName(this.runtime.policy.guardName, purpose);
    return ADMISSION.every((resource) => this.get(resource, name));
  }

  private isServed(resource: Resource): boolean {
    return !this.watches.some(
      (each) => each.resource === resource && each.watch.absent?.code === 404,
    );
  }

  /** Policies count only while admission checks who writes them. */
  get policiesCount(): boolean {
    return this.has('authors');
  }

  policiesIn(namespace: string): RolloutPolicy[] {
    return this.policiesCount ? (this.policies.get(namespace) ?? []) : [];
  }

  /** Why a policy that selects the workload, or may have, cannot be used now. */
  policyProblemOf(workload: Summary): string | undefined {
    const { namespace = '' } = workload.metadata;
    if (!this.isServed('rolloutpolicies')) {
      return readManaged(workload)
        ? undefined
        : 'The CRD of RolloutPolicies is missing (see stayput install).';
    }
    const unchecked = this.policiesCount ? [] : (this.policies.get(namespace) ?? []);
    const [policy] = policiesSelecting(workload, unchecked);
    const check = admissionPolicyName(this.runtime.policy.guardName, 'authors');
    return (
      policy &&
      `RolloutPolicy ${policy.metadata.name} does not count without the admission policy ${check} and its binding (see stayput install).`
    );
  }

  objectsOf(target: Target): GuardObjects {
    const { namespace } = target;
    return {
      role: this.get('roles', guardName(target), namespace),
      binding: this.get('rolebindings', guardName(target), namespace),
    };
  }

  subscribe(listener: (scope: Scope) => void): void {
    this.listeners.push(listener);
  }

  stop(): void {
    for (const { watch } of this.watches) watch.stop();
  }

  private get<T extends KubeObject>(
    resource: Resource,
    name: string,
    namespace = '',
  ): T | undefined {
    return this.objects.get(`${resource}/${namespace}/${name}`) as T | undefined;
  }

  private watch(
    resource: Resource,
    namespace: string | undefined,
    labelSelector: string | undefined,
    changed: (object: KubeObject, exists: boolean) => void,
  ): void {
    let failing = false;
    const watch = new Watch<KubeObject>(this.runtime.kube, path(resource, namespace), {
      optional: true,
      query: { labelSelector },
      onChange: (object, before) => {
        const either = (object ?? before) as KubeObject;
        const key = `${resource}/${either.metadata.namespace ?? ''}/${either.metadata.name}`;
        if (object) this.objects.set(key, object);
        else this.objects.delete(key);
        changed(either, object !== undefined);
      },
      onState: (error) => {
        if (error && !failing) {
          this.log.warn({ namespace }, `Cannot watch ${resource}: ${error.message}`);
        }
        failing = error !== undefined;
        this.stateChanged();
      },
    });
    this.watches.push({ resource, watch });
  }

  private stateChanged(): void {
    if (this.isLive) this.onListed();
    const summary = [
      this.isLive,
      this.forbidden,
      this.notInstalled?.why,
      this.isServed('rolloutpolicies'),
    ].join();
    if (summary === this.lastSummary) return;
    this.lastSummary = summary;
    this.notify({});
  }

  private notify(scope: Scope): void {
    for (const listener of this.listeners) listener(scope);
  }
}
