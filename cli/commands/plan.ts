import type { Plan } from '../../core/api/contract.js';
import { connect } from '../connect.js';
import { EXIT } from '../exit.js';
import { staleConfigRefusal } from '../input/config-use.js';
import { type Request, type SpecFlags, readSpecs } from '../input/spec.js';
import { printResult } from '../view/output.js';
import { renderPlan } from '../view/plan.js';
import { printNotApplied, renderPlans } from '../view/plans.js';

export async function plan(words: string[], flags: SpecFlags): Promise<number> {
  const requests = await readSpecs(words, flags);
  const [first] = requests;
  const notApplied = first?.manifest?.others ?? [];
  const stayput = await connect(
    flags,
    requests.length === 1 ? first?.spec.target : undefined,
    'ask',
  );
  const withStaleConfig = (planned: Plan, request?: Request): Plan => {
    const config = flags.workloadOnly ? [] : (request?.manifest?.config ?? []);
    return { ...planned, refused: planned.refused ?? staleConfigRefusal(config, planned.diff) };
  };
  if (first && requests.length === 1) {
    const planned = withStaleConfig(await stayput.plan(first.spec), first);
    printNotApplied(notApplied);
    printResult(flags, { ...planned, notApplied }, renderPlan);
    return EXIT.done;
  }
  const results = await stayput.planAll(requests.map(({ spec }) => spec));
  // A managed workload is applied by a tool such as Helm, which applies its config too.
  const plans = results.map((result, index) =>
    'diff' in result && !result.watched ? withStaleConfig(result, requests[index]) : result,
  );
  printNotApplied(notApplied);
  printResult(flags, { plans, notApplied }, () => renderPlans(plans));
  return EXIT.done;
}
