import type { Context } from './context.js';
import type { Needs } from './needs.js';
import { staleOf } from './plan.js';
import { initConfigOf } from './readers.js';
import type { Standing } from './standing.js';
import { lastingContainers } from './template.js';

/** The options that would keep recreated pods in place, where options can. */
export function hintsOf(context: Context, standings: Standing[]): string[] {
  const recreated = staleOf(standings).filter(({ method }) => method.kind === 'Recreate');
  const keys = new Set(recreated.map(({ slot }) => slot.runs));
  return [...new Set([...keys].flatMap((key) => hintsFor(context, context.needsFrom(key))))];
}

function hintsFor({ world, goal }: Context, needs: Needs | undefined): string[] {
  if (!needs || needs.blockers.some(({ option }) => !option)) return [];
  const named = (option: string): string[] =>
    needs.blockers.flatMap((blocker) => (blocker.option === option ? (blocker.name ?? []) : []));
  const annotations = named('annotation').join(', ');
  // With restartAnnotations set, config that only an init container reads would still recreate.
  const configReaders = (
    annotations || needs.reloads ? initConfigOf(world.target.template.spec) : []
  )
    .filter(
      ({ container, alone }) => alone.length > 0 && !goal.options.skipInit.includes(container),
    )
    .map(({ container }) => container);
  const inits = [...new Set([...named('skipInit'), ...configReaders])].join(', ');
  const restarted = annotations
    ? lastingContainers(world.target.template.spec).map(({ name }) => name)
    : needs.restarts.map(({ container }) => container);
  const respelled = [...new Set(restarted)].filter((name) => !needs.images.includes(name));
  const hints = [
    annotations &&
      `restartAnnotations: [${annotations}] restarts every container instead. Init containers do not run again, ` +
        'so config that one of them renders stays old. If nothing needs a restart, use liveAnnotations.',
    inits &&
      (configReaders.length > 0
        ? `skipInit: [${inits}] does not run it again. What it prepared stays as the old image and the old config left it.`
        : `skipInit: [${inits}] takes the new image without running it. What it prepared stays as the old image left it.`),
    respelled.length > 0 &&
      !goal.options.restartInPlace &&
      `restartInPlace: true restarts ${respelled.join(', ')} by spelling the image as the digest that it runs. ` +
        'The pod keeps that spelling, and with imagePullPolicy Always a registry outage leaves it down.',
  ];
  return hints.filter((hint): hint is string => Boolean(hint));
}
