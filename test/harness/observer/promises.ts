import { judgeBudget } from './budget.js';
import { disruptions } from './disruptions.js';
import { duplicatePods } from './duplicates.js';
import type { Evidence, Expectations } from './evidence.js';
import { judgeHandBack } from './hand-back.js';
import { recreatedAfterLift, sortRemovals, surgedByController } from './interference.js';
import { judgeManaged } from './managed.js';
import { judgeNoNewPower } from './no-new-power.js';
import { judgeNoWorse } from './no-worse.js';
import { judgePartitions } from './partitions.js';
import { judgeTruth } from './truth.js';

/** One line for each way in which a promise was broken. */
export function judge(all: Evidence, expected: Expectations = {}): string[] {
  const { truth = true, handBack = true } = expected;
  // Every removal is judged: Stayput's by the budget, and the controller's by No worse.
  const { byController, byPeople } = sortRemovals(all, expected.interference);
  const evidence = { ...all, excused: new Set([...byPeople, ...byController]) };
  return [
    ...judgeBudget(evidence, expected),
    ...judgeOnce(evidence, expected),
    ...judgePartitions(evidence, expected),
    ...judgeData(evidence, expected),
    ...(truth ? judgeTruth(evidence, expected) : []),
    ...(handBack ? judgeHandBack(evidence, expected) : []),
    ...judgeNoWorse(all, expected),
    ...judgeNoNewPower(evidence),
    ...(expected.managed ? judgeManaged(evidence) : []),
  ];
}

function judgeOnce(
  evidence: Evidence,
  { disruptions: allowed = 1, interference }: Expectations,
): string[] {
  const counts = Object.entries(disruptions(evidence));
  const recreated =
    evidence.kind === 'Deployment' ? recreatedAfterLift(evidence, interference) : [];
  const broken = counts
    .filter(([slot, count]) => count > allowed + Number(recreated.includes(slot)))
    .map(([slot, count]) => `Once: ${slot} was disrupted ${count} times.`);
  // A Deployment's pod comes back under a new name, so only the sum shows a repeat.
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const replicas = Math.max(...evidence.samples.map((sample) => sample.replicas));
  // A pod that someone else deleted comes back on the old template and has its own turn. So does an
  // extra pod that the controller added when someone lifted the hold.
  const others = evidence.excused.size + surgedByController(evidence, interference);
  const extra = recreated.length + duplicatePods(evidence).length;
  const limit = (replicas + others) * allowed + extra;
  if (evidence.kind === 'Deployment' && total > limit) {
    broken.push(`Once: ${replicas} replicas were disrupted ${total} times.`);
  }
  return broken;
}

function judgeData(evidence: Evidence, { deletedClaims = [] }: Expectations): string[] {
  const count = (claim: string, claims: string[]) => claims.filter((one) => one === claim).length;
  return [...new Set(evidence.deletedClaims)]
    .filter((claim) => count(claim, evidence.deletedClaims) > count(claim, deletedClaims))
    .map((claim) => `Data: ${claim} was deleted${deletedClaims.includes(claim) ? ' again' : ''}.`);
}
