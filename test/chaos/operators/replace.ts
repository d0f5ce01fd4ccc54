import type { Pod } from '../../../core/objects/objects.js';
import type { Run } from '../../harness/index.js';
import type { Expectations } from '../../harness/observer/evidence.js';
import { commonOptions } from '../options.js';
import { whenReady } from '../ready.js';
import { Operator, type Sighting } from './operator.js';

/** Replaces every pod that the workload began with. One that was stopped is not started again. */
export class ReplaceOperator extends Operator {
  private pods?: Pod[];
  private deleteClaims?: string[];

  protected launch(): Promise<Run> {
    const { stage, scenario, workload } = this.context;
    this.pods ??= workload.evidence().pods;
    const pods = this.pods.map(({ metadata }) => metadata.name);
    // Half of them name the claims at once, and the others send back what the refusal lists.
    if (scenario.seed % 2 === 0) this.deleteClaims ??= this.claims();
    const fresh = scenario.fresh && { volumes: 'fresh', deleteClaims: this.deleteClaims };
    return this.startWorkflow('replace', { ...commonOptions(stage, scenario), pods, ...fresh });
  }

  async atEnd(seen: Sighting): Promise<boolean> {
    const { stage, writes, scenario } = this.context;
    // By then a new request would be for other pods and claims.
    const moved = this.resets > 0 || writes.podLosses > 0 || writes.wasChanged;
    if (seen.phase !== 'Refused' || seen.terminated || moved) return true;
    const asksConsent = scenario.fresh && !this.deleteClaims;
    const status = asksConsent ? await stage.temporal.use(() => this.run.result()) : undefined;
    if (status?.unconfirmedClaims) this.deleteClaims = status.unconfirmedClaims;
    else if (!this.isPassingRefusal(seen)) throw new Error(`Refused: ${seen.message}`);
    await this.start();
    return false;
  }

  override expectations(): Expectations {
    const { fresh } = this.context.scenario;
    return { disruptions: 1, deletedClaims: fresh && this.deleteClaims ? this.claims() : [] };
  }

  async judge({ phase, terminated }: Sighting, expected: Expectations): Promise<void> {
    const { stage, workload, writes } = this.context;
    await stage.api.use(() => workload.keptPromisesSoFar(expected));
    // A replacement that was stopped claims nothing, but must leave no pod down.
    const succeeded = phase === 'Succeeded' && !terminated;
    for (;;) {
      const { answeredToWorkers } = writes;
      if (!succeeded || writes.podLosses > 0 || writes.wasChanged) await whenReady(stage, workload);
      try {
        await stage.api.use(() => workload.keptPromises(expected));
        break;
      } catch (error) {
        // Terminating a workflow does not stop its running activity, so that may still evict a pod.
        const wasQuiet = writes.sentByWorkers === answeredToWorkers;
        if (!terminated || wasQuiet || Date.now() > this.context.deadline) throw error;
      }
    }
    const asked = new Set(this.pods?.map(({ metadata }) => metadata.uid));
    const left = workload.evidence().pods.find(({ metadata }) => asked.has(metadata.uid));
    if (succeeded && left) {
      throw new Error(`Succeeded, but ${left.metadata.name} was not replaced.`);
    }
  }

  private claims(): string[] {
    return (this.pods ?? []).map(({ metadata }) => `data-${metadata.name}`);
  }
}
