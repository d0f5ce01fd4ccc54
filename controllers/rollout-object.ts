import { type ObjectStatus, type RolloutObject, conditionOf } from '../core/api/rollout-object.js';
import type { Target } from '../core/api/target.js';
import type { GuardedCondition } from '../core/guard/condition.js';
import { ownedBy, rolloutName } from '../core/guard/objects.js';
import { GUARD_GROUP, installationOf } from '../core/guard/role.js';
import type { Workload } from '../core/objects/objects.js';
import { KEYS } from '../core/stored/keys.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { rolloutPath } from '../kube/rollout-object.js';

const TYPE = { apiVersion: `${GUARD_GROUP}/v1alpha1`, kind: 'Rollout' };

/** Writes one workload's Rollout object. */
export class RolloutObjectWriter {
  private lastMessage?: string;

  constructor(
    private readonly kube: Kube,
    private readonly target: Target,
    private readonly installation: string,
  ) {}

  /** Creates the object, or gives it back to its workload. */
  async ensure(
    known: RolloutObject | undefined,
    workload: Workload,
    installation = (known && installationOf(known)) ?? this.installation,
  ): Promise<RolloutObject> {
    const isOwned = known?.metadata.ownerReferences?.some(
      ({ uid }) => uid === workload.metadata.uid,
    );
    if (known && isOwned && installationOf(known) === installation) return known;
    const labels = { [KEYS.guard]: installation };
    return this.serverSideApply(undefined, {
      labels,
      ownerReferences: ownedBy(this.target, workload),
    });
  }

  /** Another installation's condition is left alone. */
  async writeGuarded(
    known: RolloutObject | undefined,
    workload: Workload,
    condition: GuardedCondition,
  ): Promise<void> {
    const before = conditionOf(known, condition.type);
    const holder = known && before && installationOf(known);
    if (holder && holder !== this.installation) return;
    await this.ensure(known, workload, this.installation);
    // Two workers may word one cause differently, and must not keep overwriting each other.
    const isWorded = [before?.message, this.lastMessage].includes(condition.message);
    if (before?.reason === condition.reason && isWorded) return;
    const lastTransitionTime =
      before?.status === condition.status ? before.lastTransitionTime : new Date().toISOString();
    await unless(
      [404],
      this.serverSideApply({ conditions: [{ ...condition, lastTransitionTime }] }, {}),
    );
    this.lastMessage = condition.message;
  }

  /** Undefined if the object has changed since, as when another worker was quicker. */
  writeStatus(
    { metadata }: RolloutObject,
    status: ObjectStatus,
  ): Promise<RolloutObject | undefined> {
    // Under one manager, each of the two writes would remove the other's fields.
    const writing = this.serverSideApply(
      status,
      { resourceVersion: metadata.resourceVersion },
      'stayput-status',
    );
    return unless([404, 409], writing);
  }

  async delete(known: RolloutObject | undefined): Promise<void> {
    if (!known || installationOf(known) !== this.installation) return;
    const preconditions = { uid: known.metadata.uid };
    await unless([404, 409], this.kube.delete(rolloutPath(this.target), { preconditions }));
  }

  private serverSideApply(
    status: Partial<ObjectStatus> | undefined,
    metadata: object,
    fieldManager = 'stayput',
  ): Promise<RolloutObject> {
    const object = { ...TYPE, metadata: { name: rolloutName(this.target), ...metadata }, status };
    const options = { as: 'apply', query: { force: true, fieldManager } } as const;
    return this.kube.patch(rolloutPath(this.target, status && 'status'), object, options);
  }
}
