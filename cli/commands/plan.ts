import type { Plan, PlanOrRefusal } from '../../core/api/contract.js';
import { combinedPolicies } from '../../core/preview/suggestion.js';
import { type Way, connect, connectVia } from '../connect.js';
import { EXIT } from '../exit.js';
import type { ViaFlags } from '../flags.js';
import { staleConfigRefusal } from '../input/config-use.js';
import { type Request, type SpecFlags, readSpecs } from '../input/spec.js';
import { printResult } from '../view/output.js';
import { renderPlan } from '../view/plan.js';
import { printNotApplied, renderPlans } from '../view/plans.js';
import { renderSuggestions } from '../view/suggestions.js';
import { paragraphs } from '../view/text.js';

type Flags = SpecFlags & ViaFlags;

export async function plan(words: string[], flags: Flags): Promise<number> {
  const requests = await readSpecs(words, flags);
  const only = requests.length === 1 ? requests[0] : undefined;
  const way: Way = flags.local
    ? await connect(flags, only?.spec.target, 'ask')
    : (await connectVia(flags)).way;
  const results = only
    ? [await way.plan(only.spec)]
    : await way.planAll(requests.map(({ spec }) => spec));
  const plans = results.map((result, index) =>
    'diff' in result ? shown(result, requests[index], flags) : result,
  );

  const notApplied = requests[0]?.manifest?.others ?? [];
  if (results.some((each) => 'diff' in each && !isApplied(each, flags))) {
    printNotApplied(notApplied);
  }
  const suggestions = plans.flatMap((each) => ('diff' in each && each.suggestion) || []);
  const rest = { notApplied, policies: combinedPolicies(suggestions) };
  const single = only && (plans[0] as Plan);
  printResult(flags, { ...(single ?? { plans }), ...rest }, () =>
    paragraphs([single ? renderPlan(single) : renderPlans(plans), renderSuggestions(suggestions)]),
  );
  return EXIT.done;
}

/** Whether Helm or kubectl will apply the change, together with its config, and not `stayput rollout`. */
function isApplied({ watched, native }: Plan, { via, local }: Flags): boolean {
  return watched !== undefined || native?.release !== undefined || (via === 'kubernetes' && !local);
}

function shown(planned: Plan, request: Request | undefined, flags: Flags): PlanOrRefusal {
  const { native, suggestion } = planned;
  if (isApplied(planned, flags)) {
    if (!native) return planned;
    return {
      ...planned,
      refused: undefined,
      ...native,
      steps: [],
      order: [],
      hints: [],
      optionsFrom: undefined,
    };
  }
  const config = flags.workloadOnly ? [] : (request?.manifest?.config ?? []);
  const differs = native?.refused ?? native?.pods.some(({ method }) => method === 'Recreate');
  const ifApplied = `This is what stayput rollout does. If Helm or kubectl applies it instead: ${native?.message}.`;
  return {
    ...planned,
    native: undefined,
    // A command needs no policy, unless that is to give it options.
    suggestion: planned.pods.some(({ method }) => method === 'Recreate') ? suggestion : undefined,
    warnings: [...planned.warnings, ...(differs ? [ifApplied] : [])],
    refused: planned.refused ?? staleConfigRefusal(config, planned.diff),
  };
}
