import { strategyOf } from '../harness/observer/workloads.js';
import {
  type Recording,
  dipsOf,
  exposuresOf,
  falseSuccessesOf,
  overlapsOf,
  takedownsOf,
} from './measures.js';
import type { Scenario } from './scenario.js';
import type { Side } from './side.js';

// Each function returns a line for each way in which the managed side is worse off than its twin.

export function differencesAtRest(managed: Side, twin: Side): string[] {
  const { canary, autoscaled } = managed.scenario;
  const isAtCanary = canary && twin.updated.length < twin.replicas;
  const [serves, twinServes] = [managed, twin].map((side) =>
    Math.min(side.serving.length, twin.replicas),
  ) as [number, number];
  // A partition that has been reached reads as done, and a step that waits does not.
  const isWaitingForApproval = canary && strategyOf(twin.workload!).rollingUpdate?.partition !== 0;
  return [
    serves < twinServes && `Serving: ${serves} pods serve, and ${twinServes} of the twin's.`,
    twin.verdict === 'done' &&
      managed.verdict !== 'done' &&
      !isWaitingForApproval &&
      `Finishing: it ${managed.verdict}, and the twin is done.`,
    twin.verdict === 'failed' &&
      managed.verdict === 'waits' &&
      "Status: it waits, and the twin's has failed at its deadline.",
    twin.verdict === 'done' &&
      managed.verdict === 'done' &&
      managed.podsLeft.length > twin.pods.length &&
      `Finishing: it has ${managed.podsLeft.length} pods left, and the twin ${twin.pods.length}.`,
    managed.untruth && !twin.untruth && `Status: ${managed.untruth}.`,
    autoscaled &&
      managed.replicas !== twin.replicas &&
      `Status: the autoscaler gave it ${managed.replicas} replicas, and the twin ${twin.replicas}.`,
    isAtCanary &&
      managed.updated.length > Math.max(1, twin.updated.length) &&
      `Step: ${managed.updated.length} pods have the new template, and ${twin.updated.length} of the twin's.`,
  ].filter((line): line is string => Boolean(line));
}

/** `rests` are the times at which both sides were at rest, with what the twin was short of then. */
export function differencesOnTheWay(
  { kind, canary }: Scenario,
  managed: Recording,
  twin: Recording,
  rests: { time: number; short: number }[],
): string[] {
  // A canary is one rollout throughout. Its twin may lose the step early, and have nothing left to take down.
  const [from, to] = [rests.at(canary ? 0 : -2)!, rests.at(-1)!];
  const since = (recording: Recording) =>
    takedownsOf(recording).filter(({ time }) => time > from.time);
  const twinsWorst = Math.max(
    0,
    from.short,
    to.short,
    ...since(twin).map(({ short }) => short),
    ...dipsOf(kind, twin, from.time),
  );
  const beyond = (measure: (recording: Recording) => string[]) =>
    measure(twin).length > 0 ? [] : [...new Set(measure(managed))];
  return [
    ...since(managed)
      .filter(({ short }) => short > twinsWorst)
      .map(
        ({ pod, short }) =>
          `Serving: taking ${pod} down left it ${short} pods short, and the twin was never more than ${twinsWorst}.`,
      ),
    ...beyond((each) => exposuresOf(each).restarted).map(
      (pod) => `Requests: ${pod} got some while it restarted.`,
    ),
    ...beyond(overlapsOf).map((pod) => `Versions: ${pod} started beside another version.`),
    ...beyond((each) => falseSuccessesOf(kind, each)).map(
      (pod) => `Status: it read as rolled out, with ${pod}.`,
    ),
  ];
}
