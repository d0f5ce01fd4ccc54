import type { Layout } from '../kinds/layout.js';
import type { OperatorWait } from '../reasons/wait.js';

/**
 * Operators that delete a workload's pods themselves, and need not own it. Each annotates the pods
 * that it is going to delete before it changes the template.
 */
const OPERATORS = [
  {
    name: "Zalando's postgres-operator",
    annotation: 'zalando-postgres-operator-rolling-update-required',
  },
];

/** What Go's `strconv.ParseBool` takes for true. */
const TRUE = ['1', 't', 'T', 'true', 'TRUE', 'True'];

/**
 * The operator that is replacing the pods, if any. It does not count Stayput's restarts as down, so
 * Stayput waits for it.
 */
export function operatorWaitOf({ slots }: Layout): OperatorWait | undefined {
  for (const { name: operator, annotation } of OPERATORS) {
    const marked = slots.filter(({ pod, leaving }) =>
      TRUE.includes((pod ?? leaving)?.metadata.annotations?.[annotation] ?? ''),
    );
    if (marked.length === 0) continue;
    return { kind: 'otherOperator', operator, annotation, pods: marked.map(({ name }) => name) };
  }
  return undefined;
}
