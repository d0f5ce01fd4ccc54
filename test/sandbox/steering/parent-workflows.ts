// Users' workflows, for helper.test.ts.
import type { SpecInput } from '../../../core/api/spec.js';
import { followRollout, startRollout } from '../../../workflows/library.js';

type Action = 'waiting' | 'advance' | 'abort' | 'pause' | 'resume' | 'result';

/** Does each action in turn, and returns what each gave. */
export async function drive(
  how: 'start' | 'follow',
  spec: SpecInput,
  taskQueue: string,
  actions: Action[],
) {
  const phases = new Set<string>();
  const options = { taskQueue, onProgress: ({ phase }: { phase: string }) => phases.add(phase) };
  const rollout = await (how === 'start'
    ? startRollout(spec, options)
    : followRollout(spec.target, options));
  const steps = {
    waiting: () => rollout.waiting().then(({ phase, updated }) => `${phase} ${updated}`),
    result: () =>
      rollout.result().then(
        ({ phase }) => phase,
        ({ cause }) => `${cause.type}: ${cause.message}`,
      ),
  };
  const answers = [];
  for (const action of actions) {
    answers.push(
      action === 'waiting' || action === 'result'
        ? await steps[action]()
        : await rollout[action]().then(({ counted, why }) => counted || why),
    );
  }
  return { answers, phases: [...phases] };
}
