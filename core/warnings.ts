import { allowedBy, budgetsFor, maxUnavailableOf, whyDown } from './budget.js';
import type { Context } from './context.js';
import { KEYS } from './keys.js';
import { disrupts } from './method.js';
import { needsOf } from './needs.js';
import { isNamedBy } from './order.js';
import { staleOf } from './plan.js';
import { hasGate, saysReady } from './pod.js';
import { restartWarnings, versionWarnings } from './restart-warnings.js';
import type { Stale, Standing } from './standing.js';
import { containerNamed, isSidecar } from './template.js';
import { some } from './words.js';

interface Facts {
  context: Context;
  standings: Standing[];
  disrupted: Stale[];
  restarted: Stale[];
  recreated: Stale[];
  deletionWatchers: string[];
}

type Warner = (facts: Facts) => (string | false | undefined)[];

const downtime: Warner = ({ context, disrupted }) => {
  const { size, surges, target } = context.world;
  const probed = target.template.spec?.containers.some((c) => c.readinessProbe ?? c.startupProbe);
  if (disrupted.length === 0) return [];
  return [
    !surges && maxUnavailableOf(context) >= size && 'Downtime: every pod may be down at once.',
    !probed &&
      context.minReady === 0 &&
      'No container has a readiness probe, so a pod counts as ready as soon as it starts. Consider minReady.',
  ];
};

const traffic: Warner = ({ restarted, deletionWatchers }) => [
  restarted.some(({ slot }) => !hasGate(slot.pod?.spec)) &&
    `Pods without the readiness gate ${KEYS.gate} are restarted while still in their Services.`,
  restarted.length > 0 &&
    deletionWatchers.length > 0 &&
    `The webhook ${some(deletionWatchers)} watches pod deletions, and will see none for pods updated in place.`,
];

const volumes: Warner = ({ context, recreated }) => {
  const from = context.world.templates.get(recreated[0]?.slot.runs ?? '');
  const lost = (from?.spec?.volumes ?? []).filter((volume) => volume.emptyDir ?? volume.ephemeral);
  return [
    lost.length > 0 &&
      `A recreated pod loses what is in its emptyDir and ephemeral volumes: ${lost.map(({ name }) => name).join(', ')}.`,
  ];
};

const budgets: Warner = ({ context, disrupted }) => {
  const over = ({ slot }: Stale): ReturnType<typeof budgetsFor> =>
    slot.pod ? budgetsFor(context.world.budgets, slot.pod) : [];
  const spent = [...new Set(disrupted.flatMap(over))].filter((budget) => allowedBy(budget) === 0);
  return spent.map(
    ({ metadata }) =>
      `PodDisruptionBudget ${metadata.name} allows no disruption now, so the rollout would wait for it.`,
  );
};

const brokenAlready: Warner = ({ context, standings }) => {
  const down = standings.filter(({ slot }) => slot.leaving ?? (slot.pod && !saysReady(slot.pod)));
  const causes = [
    ...down.map((standing) => `${standing.slot.name} ${whyDown(context, standing)}`),
    ...context.world.departing.map(({ metadata }) => `${metadata.name} is terminating`),
  ];
  return [causes.length > 0 && `Before any change: ${some(causes, 3, '; ').replace(/\.$/, '')}.`];
};

const initContainers: Warner = ({ context, disrupted }) => {
  const { templates, target } = context.world;
  const from = templates.get(disrupted[0]?.slot.runs ?? '')?.spec;
  const dropped = (from?.containers ?? []).filter(
    ({ name, image }) => containerNamed(target.template.spec, name)?.image !== image,
  );
  return (target.template.spec?.initContainers ?? []).map(
    (init) =>
      !isSidecar(init) &&
      dropped.some(({ image }) => image === init.image) &&
      `The init container ${init.name} is left on the old image ${init.image}.`,
  );
};

const names: Warner = ({ context, standings }) => {
  const { order, skip, skipInit } = context.goal.options;
  const strangers = [...skip, ...order.first, ...order.last].filter(
    (entry) => !standings.some(({ slot }) => isNamedBy(entry, slot)),
  );
  const absent = skipInit.filter(
    (name) => !containerNamed(context.world.target.template.spec, name),
  );
  const dead = standings.filter(
    ({ state, slot }) =>
      state === 'stale' && context.world.nodes.get(slot.node ?? '')?.ready === false,
  );
  return [
    strangers.length > 0 && `In skip or order, ${some(strangers)} matches no pod or node now.`,
    absent.length > 0 && `In skipInit, ${some(absent)} is no container.`,
    dead.length > 0 &&
      `Node ${some(dead.map(({ slot }) => slot.node ?? ''))} is not ready. To go on without it, list it in skip.`,
  ];
};

const wayBack: Warner = ({ context: { world, goal }, standings }) => {
  if (!world.hold?.podsOnly || staleOf(standings).length === 0) return [];
  const needs = needsOf(world.target.template, world.hold.good, {
    ...goal.options,
    injectorLabels: world.injectorLabels,
  });
  const [blocker] = needs.blockers;
  return [
    blocker &&
      `A rollback would stall: it needs recreation (${blocker.why}), and only pods are written. Revert at the source instead.`,
  ];
};

/** What is allowed, and worth knowing first. */
export function warningsOf(
  context: Context,
  standings: Standing[],
  deletionWatchers: string[],
): string[] {
  const disrupted = staleOf(standings).filter(({ method }) => disrupts(method));
  const restarted = disrupted.filter(({ method }) => method.kind === 'InPlace');
  const recreated = disrupted.filter(({ method }) => method.kind === 'Recreate');
  const facts = { context, standings, disrupted, restarted, recreated, deletionWatchers };
  return [downtime, traffic, volumes, budgets, brokenAlready, initContainers, names, wayBack]
    .flatMap((warner) => warner(facts))
    .filter((warning): warning is string => Boolean(warning))
    .concat(restartWarnings(context, restarted), versionWarnings(context));
}
