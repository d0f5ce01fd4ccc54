import { isDeepStrictEqual } from 'node:util';
import type { Run } from '../../harness/index.js';
import type { Expectations } from '../../harness/observer/evidence.js';
import { fieldsOf, strategyOf } from '../../harness/observer/workloads.js';
import { CRASHING, changeTo, oldVersion, versionOf } from '../manifest.js';
import { rolloutOptions } from '../options.js';
import { whenReady } from '../ready.js';
import { Operator, type Sighting } from './operator.js';

/** Starts `rollout` with a change, and starts it again whenever someone else's change has overtaken it. */
export class RolloutOperator extends Operator {
  protected launch(): Promise<Run> {
    return this.startWorkflow('rollout', this.spec());
  }

  async atEnd(seen: Sighting): Promise<boolean> {
    const { stage, workload, writes, scenario } = this.context;
    const refused = seen.phase === 'Refused' && !seen.terminated;
    // The object is not replaced while its controller is rolling out someone else's change.
    const controllerIsUpdating =
      refused && writes.wasChanged && seen.message?.includes('First bring every pod up to date');
    const mayWait =
      controllerIsUpdating && versionOf(workload.evidence().workload).image !== CRASHING;
    if (mayWait) await whenReady(stage, workload);
    else if (refused && !this.isPassingRefusal(seen)) return true;
    const overtaken = writes.changedAt > Math.max(writes.heldAt, this.startedAt);
    const unfinished = refused || overtaken || this.wasCutShort(seen);
    const forgot = writes.holdWasRemoved && (unfinished || this.starts > 1 || this.resets > 0);
    if (!(forgot && (await this.restoreStrategy())) && !unfinished) return true;
    if (this.turned && !refused) this.version = oldVersion(scenario);
    await this.start();
    return false;
  }

  async judge({ phase, message }: Sighting, expected: Expectations): Promise<void> {
    const { stage, scenario, workload, writes } = this.context;
    if (phase === 'Refused') throw new Error(`Refused: ${message}`);
    await stage.api.use(() => workload.keptPromisesSoFar(expected));
    // A deletion or a scaling may have come just after the end.
    if (writes.podLosses > 0) await whenReady(stage, workload);
    await stage.api.use(() => workload.keptPromises(expected));

    const rolledBack = phase === 'RolledBack' && this.turned;
    if (phase !== 'Succeeded' && !rolledBack) throw new Error(`${phase}: ${message}`);
    if (scenario.check === 'fails' && !rolledBack && !this.isGoingBack && !writes.wasChanged) {
      throw new Error('It succeeded although its check failed.');
    }
    // After someone else's change, the last good template may be theirs.
    if (rolledBack && writes.wasChanged) return;
    const version = versionOf(workload.evidence().workload);
    if (!isDeepStrictEqual(version, rolledBack ? oldVersion(scenario) : this.version)) {
      throw new Error(`${phase}, but the template has ${JSON.stringify(version)}`);
    }
  }

  protected spec() {
    const { stage, scenario } = this.context;
    const change = changeTo(scenario, this.version);
    return { change, ...rolloutOptions(stage, scenario, this.version) };
  }

  protected wasCutShort({ terminated, phase, message = '' }: Sighting): boolean {
    // An abort that comes before a run's own hold leaves an earlier run's as it is.
    const early = phase === 'RolledBack' && !message.startsWith('rolled back');
    const mayBeUnfinished = this.starts > 1 || this.context.writes.wasChanged;
    return terminated || phase === 'Superseded' || (early && mayBeUnfinished);
  }

  /**
   * With the annotation removed and the run that remembered it gone, nothing says what the
   * workload's own strategy was, so its owner has to. False if it has that strategy already.
   */
  private async restoreStrategy(): Promise<boolean> {
    const { owner, workload, writes, scenario, stage, saw } = this.context;
    const own = strategyOf(workload.evidence().before);
    const now = await stage.api.use(() => workload.get());
    if (isDeepStrictEqual(strategyOf(now), own) && !fieldsOf(now).spec.paused) return false;
    const set = (field: string, value: unknown) => ({ op: 'add', path: `/spec/${field}`, value });
    const patch =
      scenario.kind === 'Deployment'
        ? [set('strategy', own), set('paused', false)]
        : [set('updateStrategy', own)];
    saw('strategy restored by hand');
    return writes.byOther(() =>
      owner.kubectl(['patch', workload.ref, '--type=json', '-p', JSON.stringify(patch)]),
    );
  }
}
