import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '../../core/api/target.js';
import { type MembersResource, membersRoleName } from '../../core/disruption/role.js';
import { boundPolicyNames } from '../../core/guard/objects.js';
import { guardName } from '../../core/guard/role.js';
import { adapterFor } from '../../core/kinds/index.js';
import { type Admission, type Policies, whatIsMissing } from '../../core/managed/admission.js';
import type { Cached } from '../../core/managed/observed.js';
import type { KubeObject, Role, RoleBinding, RolloutPolicy } from '../../core/objects/objects.js';
import type { Resource } from '../../core/objects/paths.js';
import { policiesCount } from '../../core/options/policy-reading.js';
import type { Informer } from '../../kube/informers/informer.js';
import type { ClusterContext } from '../context.js';
import { GuardProbe } from '../guard-probe.js';

export const ADMISSION = [
  'validatingadmissionpolicies',
  'validatingadmissionpolicybindings',
] as const;
/** A command that has waited this long for the probe holds the workload in its spec instead. */
const LONGEST_PROOF_MS = 15_000;
const RESOURCES: Resource[] = [...ADMISSION, 'roles', 'rolebindings', 'rolloutpolicies'];

/** What the informers have of guards, RolloutPolicies and the guard's admission policies. */
export class GuardCaches {
  readonly probe: GuardProbe;

  constructor(
    private readonly context: ClusterContext,
    probeNamespace: string,
    onVerdict: () => void,
  ) {
    const { kube, policy } = context.runtime;
    const where = { namespace: probeNamespace, installation: policy.guardName };
    this.probe = new GuardProbe(kube, where, context.log, onVerdict);
  }

  areListed(namespace: string): boolean {
    return RESOURCES.every((resource) => this.informer(resource, namespace).listed);
  }

  /** What the worker may not watch. It then leaves every guard as it is. */
  forbidden(namespace: string): Resource[] {
    return RESOURCES.filter((resource) => this.informer(resource, namespace).absent?.code === 403);
  }

  objectsOf(target: Target): Pick<Cached, 'role' | 'binding' | 'members'> {
    const { namespace } = target;
    const marking = (resource: MembersResource): KubeObject | undefined =>
      this.informer(resource, namespace).get(namespace, membersRoleName(target));
    return {
      ...(adapterFor(target.kind).stableNames && {
        members: { roles: marking('roles'), rolebindings: marking('rolebindings') },
      }),
      role: this.informer<Role>('roles', namespace).get(namespace, guardName(target)),
      binding: this.informer<RoleBinding>('rolebindings', namespace).get(
        namespace,
        guardName(target),
      ),
    };
  }

  policiesIn(namespace: string): Policies {
    const informer = this.informer<RolloutPolicy>('rolloutpolicies', namespace);
    const all = informer.absent?.code === 404 ? undefined : informer.list(namespace);
    return { all, count: policiesCount(this.boundPolicies()) };
  }

  /** Whether the guard works: its admission policies exist, and the probe has seen them act. */
  get admission(): Admission {
    const isServed = this.informer(ADMISSION[0]).absent?.code !== 404;
    const { guardName: installation } = this.context.runtime.policy;
    return whatIsMissing(installation, this.boundPolicies(), { isServed }) ?? this.probe.admission;
  }

  /** The probe runs only once some workload wants a guard. */
  prove(): void {
    if (this.admission.kind !== 'notInstalled') void this.probe.start();
  }

  /** For a command, which waits for the probe's first try. */
  async worksIn(namespace: string): Promise<boolean> {
    const isUsable = (): boolean =>
      this.forbidden(namespace).length === 0 && this.admission.kind !== 'notInstalled';
    const proof = async (): Promise<void> => {
      await Promise.allSettled(RESOURCES.map((each) => this.informer(each, namespace).ready));
      if (isUsable()) await this.probe.start();
    };
    await Promise.race([proof(), sleep(LONGEST_PROOF_MS, undefined, { ref: false })]);
    return isUsable() && this.admission.kind === 'works';
  }

  /** A guard that is installed again has to be proved again. */
  admissionChanged(): void {
    if (this.admission.kind === 'notInstalled') this.probe.stop();
  }

  private boundPolicies(): string[] {
    const [policies, bindings] = ADMISSION;
    return boundPolicyNames(this.informer(policies).list(), this.informer(bindings).list());
  }

  private informer<T extends KubeObject>(resource: Resource, namespace?: string): Informer<T> {
    return this.context.runtime.informers.served<T>(resource, namespace);
  }
}
