import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Workload } from '../../../core/objects/objects.js';
import { templateKey } from '../../../core/objects/template.js';
import type { Run } from '../../harness/index.js';
import type { Expectations } from '../../harness/observer/evidence.js';
import { isConverged, isHeld } from '../../harness/observer/workloads.js';
import { CRASHING, oldVersion, patchTo, versionOf } from '../manifest.js';
import { rolloutOptions } from '../options.js';
import { whenReady } from '../ready.js';
import { Operator, type Sighting } from './operator.js';

/** Changes the template of a managed workload at its source, and lets the workers start rollouts. */
export class OnDeleteOperator extends Operator {
  private reverts = 0;

  protected async launch(): Promise<Run> {
    await this.context.writes.atSource(() => this.writeTemplate().then(() => true));
    return this.context.workload.attach({ worker: this.context.stage.pool });
  }

  async atEnd(seen: Sighting): Promise<boolean> {
    const { stage, writes, scenario } = this.context;
    const workload = await stage.api.use(() => this.context.workload.get());
    const { pods } = this.context.workload.evidence();
    const settled = (await this.isHandedBack(workload)) && isConverged(workload, pods);
    this.context.saw(scenario.via === 'guard' ? 'guarded workload' : 'managed workload');
    // Scaled up from zero, every pod has the crashing template, and none is behind it.
    const crashes = pods.every(({ spec }) => spec.containers[0]?.image === CRASHING);
    if (writes.wasChanged && crashes && versionOf(workload).image === CRASHING) {
      await this.revert();
      return false;
    }
    // If the pods are behind another template, it is for the workers to start its rollout.
    if (seen.template !== templateKey(workload.spec.template)) return settled;
    if (seen.phase === 'Succeeded' && !seen.terminated) return settled || !writes.wasChanged;
    if (seen.phase === 'Refused' && !this.isPassingRefusal(seen)) {
      throw new Error(`Refused: ${seen.message}`);
    }
    const isOld = isDeepStrictEqual(versionOf(workload), oldVersion(scenario));
    if (this.turned && !isOld) await this.revert();
    else await this.startByHand();
    return false;
  }

  override expectations(): Expectations {
    const { disruptions = 1 } = super.expectations();
    // A revert follows a rollback that had nothing else to go back to than another's template.
    return { disruptions: disruptions + (this.context.writes.wasChanged ? this.reverts : 0) };
  }

  async judge(_last: Sighting, expected: Expectations): Promise<void> {
    const { stage, workload, writes } = this.context;
    await stage.api.use(() => workload.keptPromisesSoFar(expected));
    if (writes.podLosses > 0) await whenReady(stage, workload);
    await stage.api.use(() => workload.keptPromises(expected));
    const version = versionOf(workload.evidence().workload);
    if (!writes.wasChanged && !isDeepStrictEqual(version, this.version)) {
      throw new Error(`The template of a managed workload became ${JSON.stringify(version)}`);
    }
  }

  /** A rollback cannot recreate pods from a template that the workload does not have. */
  override async atStall(seen: Sighting): Promise<void> {
    const workload = await this.context.stage.api.use(() => this.context.workload.get());
    // The workers supersede the rollout of an earlier template.
    if (seen.template !== templateKey(workload.spec.template)) return;
    const stuck = this.turned && seen.message?.includes('revert');
    if (!stuck) return super.atStall(seen);
    if (!isDeepStrictEqual(versionOf(workload), oldVersion(this.context.scenario))) {
      return this.revert();
    }
    // The template differs from the good one in something else, so its rollout is let finish.
    await this.supersede();
  }

  protected async isHandedBack(workload: Workload): Promise<boolean> {
    return !isHeld(workload);
  }

  private async revert(): Promise<void> {
    this.version = oldVersion(this.context.scenario);
    this.reverts++;
    this.context.note('reverting the template');
    await this.context.writes.atSource(() => this.writeTemplate().then(() => true));
  }

  private async writeTemplate(): Promise<void> {
    const { stage, scenario, owner, workload } = this.context;
    if (!scenario.helm) {
      return void (await stage.api.use(() => workload.patch(patchTo(this.version))));
    }
    // Helm refuses while the second actor's own Helm is at work.
    for (let attempt = 0; attempt < 5; attempt++, await sleep(1000)) {
      if (await owner.apply(this.version, true)) return;
    }
    throw new Error('helm upgrade failed.');
  }

  /** As `stayput rollout` with no change does. */
  protected async startByHand(): Promise<void> {
    const { stage, scenario, note } = this.context;
    this.startedAt = Date.now();
    note('starting a rollout of the present template');
    await this.startWorkflow('rollout', rolloutOptions(stage, scenario, this.version)).catch(
      (error: unknown) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      },
    );
  }
}
