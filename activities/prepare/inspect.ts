import type { Inspection } from '../../core/contract.js';
import { handledOf } from '../../core/hold.js';
import { podsOf } from '../../core/report.js';
import { inspectRequest } from '../../core/requests.js';
import { rowOf } from '../../core/rows.js';
import { parse } from '../../core/schema.js';
import { options } from '../../core/spec.js';
import { type PodStatus, blankStatus } from '../../core/status.js';
import { spell } from '../../core/target.js';
import { imagesOf } from '../../core/template.js';
import { readWatched } from '../../core/watched.js';
import { sceneOf } from '../engine/world.js';
import type { Scene } from '../kinds/adapter.js';
import { adapterFor, holdOn } from '../kinds/index.js';
import type { Runtime } from '../runtime.js';
import { type Caller, goalOf, withFresh } from './survey.js';

export function podsIn({ context, survey }: Scene): PodStatus[] {
  return podsOf(survey.standings.map((standing) => rowOf(context, standing)));
}

export async function inspectWorkload(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Inspection> {
  const { target } = parse(inspectRequest, input, 'request');
  return withFresh(runtime, target, async (tracker, snapshot) => {
    const { workload } = snapshot;
    const hold = holdOn(target.kind, workload);
    const lineage = hold?.lineage ?? {
      id: caller.rollout,
      since: Number.MAX_SAFE_INTEGER,
      elders: [],
    };
    const goal = goalOf(target, { kind: 'rollout' }, options.parse({}), snapshot, caller, lineage);
    const scene = sceneOf(tracker, snapshot, goal, hold && { ...hold, rollingBack: false });
    const upToDate = scene.survey.decision.kind === 'reached';
    const pods = podsIn(scene);
    const total = scene.context.world.size;
    const updated = scene.survey.standings.filter(
      (each) => rowOf(scene.context, each).state === 'Updated',
    ).length;
    const down = scene.survey.standings.filter((each) => each.down).length;
    const unready = down > 0 ? `, ${down} not ready` : '';
    const message = `${updated} of ${total} run the present template${unready}; no rollout is running`;
    const watched = readWatched(workload);
    const handled = handledOf(workload);
    const rejected = handled?.rejected && handled.template === goal.template;
    const retry = `Its template was rolled back, and is not tried again until it changes, or: stayput rollout ${spell(target)}`;
    const revisions = adapterFor(target.kind)
      .versions(snapshot)
      .sort((a, b) => a.number - b.number);
    return {
      ...{
        target,
        template: goal.template,
        held: hold !== undefined,
        upToDate,
        watched: watched !== undefined,
      },
      problem: watched?.problem ?? (rejected ? retry : undefined),
      onTemplate: scene.context.world.slots
        .filter(({ pod, runs }) => pod && runs === goal.template)
        .map(({ name }) => name),
      status: {
        ...blankStatus(upToDate ? 'Succeeded' : 'Waiting', message),
        total,
        updated,
        pods,
        held: hold !== undefined,
      },
      revisions: revisions.map(({ number, createdAt, template, key }) => ({
        ...{ revision: number, createdAt, images: imagesOf(template) },
        ...{ template: key, current: key === goal.template },
      })),
    };
  });
}
