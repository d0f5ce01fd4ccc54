import { templatesOf } from '../../core/hooks/hooks.js';
import type { Answers } from '../../core/kinds/cluster-state.js';
import type { PodWrite } from '../../core/planner/decision.js';
import { type Question, hasRoles, memberOf, memberSlotsOf } from '../../core/planner/members.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import { disrupts } from '../../core/update/method.js';
import { answer, askRole } from '../hooks/members.js';
import type { Runtime } from '../runtime.js';

/** Undefined if the plan has no question for the pods. */
export async function askMembers(
  runtime: Runtime,
  { batch: { question }, input, describesPods }: PlannerOutput,
): Promise<Answers | undefined> {
  return question && describesPods ? ask(runtime, input, question) : undefined;
}

export function ask(runtime: Runtime, input: PlannerInput, question: Question): Promise<Answers> {
  const { desired, cluster } = input;
  const pods = memberSlotsOf(input).flatMap(({ pod }) => pod ?? []);
  const templates = templatesOf(desired.target.kind, cluster);
  return answer(runtime, desired.options, pods, templates, question, cluster.answers);
}

/** Plans again with the roles, and then with the precondition. Any further question is left open. */
export async function withAnswers(
  runtime: Runtime,
  first: PlannerOutput | undefined,
  planAgain: (answers: Answers) => PlannerOutput | undefined,
): Promise<PlannerOutput | undefined> {
  let plan = first;
  for (let round = 0; plan && round < 2; round++) {
    const answers = await askMembers(runtime, plan);
    if (answers) plan = planAgain(answers);
  }
  return plan;
}

/** Another member may have been slow to answer, so each pod is asked once more as the last thing. */
export async function withRoleUnchanged(
  runtime: Runtime,
  { input }: PlannerOutput,
  writes: PodWrite[],
): Promise<PodWrite[]> {
  if (!hasRoles(input)) return writes;
  const templates = templatesOf(input.desired.target.kind, input.cluster);
  const isUnchanged = async ({ pod, outdated }: PodWrite): Promise<boolean> => {
    if (!outdated || !disrupts(outdated.method)) return true;
    const { role } = await askRole(runtime, input.desired.options, pod, templates);
    return role === 'Follower' || role === memberOf(input, pod)?.role;
  };
  const unchanged = await Promise.all(writes.map(isUnchanged));
  return writes.filter((_, index) => unchanged[index]);
}
