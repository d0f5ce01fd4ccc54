import { isDeepStrictEqual } from 'node:util';
import { disruptingWrites, isRemoval } from './disruptions.js';
import type { Evidence, Expectations } from './evidence.js';
import { fieldsOf, isConverged, isHeld, strategyOf } from './workloads.js';

export function judgeHandBack(evidence: Evidence, expected: Expectations): string[] {
  const { before, workload, pods } = evidence;
  const own = expected.ownStrategy ?? strategyOf(before);
  const faults = leftBehind(evidence);
  if (!isDeepStrictEqual(strategyOf(workload), own)) {
    faults.push(
      `the strategy is ${JSON.stringify(strategyOf(workload))}, not ${JSON.stringify(own)}`,
    );
  }
  if (fieldsOf(workload).spec.paused && !fieldsOf(before).spec.paused) faults.push('it is paused');
  if (!isConverged(workload, pods, expected.skip?.length)) {
    faults.push(`the controller has not converged: ${JSON.stringify(workload.status)}`);
  }
  const handedBack = versionOfHandBack(evidence);
  for (const write of disruptingWrites(evidence).filter(isRemoval)) {
    if (handedBack !== undefined && Number(write.resourceVersion) > handedBack) {
      faults.push(`${write.pod} was replaced afterwards`);
    }
  }
  return faults.map((fault) => `Hand-back: ${fault}.`);
}

/** A hold is stored in the workload's annotation or, under the guard, in the guard's Role. */
export function leftBehind({ workload, guardSamples = [] }: Evidence): string[] {
  const guard = guardSamples.at(-1);
  if (isHeld(workload) || guard?.held) return ['the hold is still there'];
  return guard?.temporary ? ["the command's guard is still there"] : [];
}

/** The resourceVersion of the write that removed the last hold. Undefined if that is not known. */
function versionOfHandBack({ samples, guardSamples = [] }: Evidence): number | undefined {
  const histories = [samples, guardSamples].filter((all) => all.some(({ held }) => held));
  const ends = histories.map((all) => all[all.findLastIndex(({ held }) => held) + 1]);
  if (ends.length === 0 || !ends.every((end) => end?.resourceVersion)) return undefined;
  return Math.max(...ends.map((end) => Number(end?.resourceVersion)));
}
