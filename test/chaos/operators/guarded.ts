import type { Workload } from '../../../core/objects/objects.js';
import type { Expectations } from '../../harness/observer/evidence.js';
import { readGuard } from '../guard.js';
import type { Sighting } from './operator.js';
import { OnDeleteOperator } from './on-delete.js';

/** Changes a guarded workload at its source. Its controller is excused only while the guard is lifted. */
export class GuardedOperator extends OnDeleteOperator {
  private startedUnguarded = false;

  override expectations(): Expectations {
    // A controller that is let loose in the middle of a restart counts that pod as updated.
    const managed = this.context.writes.interference.writes.length === 0;
    return { ...super.expectations(), managed };
  }

  override async judge(last: Sighting, expected: Expectations): Promise<void> {
    await super.judge(last, expected);
    const { workload, writes } = this.context;
    // A command may hold a workload whose guard is lifted, as it would any other.
    if (writes.writtenByWorkers.has(workload.ref.replace('/', 's/')) && !this.startedUnguarded) {
      throw new Error('A worker wrote to a guarded workload.');
    }
  }

  override async atEnd(seen: Sighting): Promise<boolean> {
    if (!(await super.atEnd(seen))) return false;
    return this.isHandedBack(this.context.workload.evidence().workload);
  }

  override async atStall(seen: Sighting): Promise<void> {
    // The workers end the run of a guard that has been lifted.
    if (!/lifted the guard|guard has been lifted/.test(seen.message ?? '')) {
      await super.atStall(seen);
    }
  }

  protected override async startByHand(): Promise<void> {
    const lifts = /lift the guard|to zero|kubectl delete/;
    this.startedUnguarded ||= this.context.scenario.actions.some(({ name }) => lifts.test(name));
    await super.startByHand();
  }

  /** It also has to be guarded again, so that its next change is a rollout too. */
  protected override async isHandedBack(workload: Workload): Promise<boolean> {
    const { stage, cluster } = this.context;
    const { inForce, held } = await readGuard(stage, cluster, this.context.workload.target);
    return inForce && !held && super.isHandedBack(workload);
  }

  protected override isPassingRefusal(seen: Sighting): boolean {
    const wasOvertaken = /guard has been lifted|No pod has to be put back/.test(seen.message ?? '');
    return wasOvertaken || super.isPassingRefusal(seen);
  }
}
