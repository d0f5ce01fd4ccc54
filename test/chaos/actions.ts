import { setTimeout as sleep } from 'node:timers/promises';
import { guardName } from '../../core/guard/role.js';
import type { Pod } from '../../core/objects/objects.js';
import { hasCode, unless } from '../../kube/errors.js';
import type { Context } from './context.js';
import { forgeSecondArgument } from './forgery.js';
import { type Version, newVersion, oldVersion } from './manifest.js';
import type { ActionName } from './scenario.js';

/** Resolves with false if Kubernetes or the tool turned it down, so that nothing changed. */
type Perform = (context: Context, roll: number) => Promise<boolean>;

const REMOVE_HOLD = '[{"op":"remove","path":"/metadata/annotations/stayput.dev~1hold"}]';

export const PERFORM: Record<ActionName, Perform> = {
  'kubectl rollout restart': (context) => changeWithKubectl(context, ['rollout', 'restart']),
  'kubectl rollout undo': (context) => changeWithKubectl(context, ['rollout', 'undo']),
  'kubectl set image': (context) => changeWithKubectl(context, ['set', 'image'], 'app=app:3'),
  'kubectl set env': (context) => changeWithKubectl(context, ['set', 'env'], 'MODE=third'),
  'kubectl rollout resume': (context) => rollout(context, 'resume'),
  'kubectl apply': (context, roll) => apply(context, roll),
  'helm upgrade': (context, roll) => apply(context, roll),
  'helm rollback': (context, roll) =>
    changeTemplate(context, () =>
      context.owner.helm(['rollback', context.workload.target.name, '1'], roll % 2 === 0),
    ),
  'forge a second argument': forgeSecondArgument,

  async 'kubectl rollout pause'(context, roll) {
    if (!(await rollout(context, 'pause'))) return false;
    await sleep(2 * roll);
    await rollout(context, 'resume');
    return true;
  },

  async 'remove the hold'({ owner, workload, writes }) {
    const args = ['patch', workload.ref, '--type=json', '-p', REMOVE_HOLD];
    const removed = await writes.byOther(() => owner.kubectl(args));
    writes.holdWasRemoved ||= removed;
    return removed;
  },

  'lift the guard': ({ owner, workload, writes }) =>
    writes.letLoose(() => owner.kubectl(['delete', 'rolebinding', guardName(workload.target)])),

  'kubectl scale'({ owner, workload, writes, scenario }, roll) {
    writes.podLosses++;
    const replicas = scenario.replicas + (roll % 2 === 0 ? -1 : 1);
    return owner.kubectl(['scale', workload.ref, `--replicas=${replicas}`]);
  },

  async autoscale(context, roll) {
    const { replicas } = context.scenario;
    const [first, second] = roll % 2 === 0 ? [1, -1] : [-1, 0];
    context.writes.podLosses += 3;
    if (!(await autoscale(context, replicas + first))) return false;
    await sleep(roll);
    await autoscale(context, replicas + second);
    return true;
  },

  async 'autoscale to zero and back'(context, roll) {
    const { writes, scenario } = context;
    writes.podLosses += scenario.replicas;
    if (!(await autoscale(context, 0))) return false;
    await sleep(2 * roll);
    for (let attempt = 0; attempt < 20; attempt++, await sleep(500)) {
      if (await autoscale(context, scenario.replicas)) break;
    }
    // A rollout of no pods succeeds whatever its template, so the operator has to look again.
    writes.changedAt = Date.now();
    writes.newTemplates++;
    return true;
  },

  async 'delete a pod'(context, roll) {
    const pods = livePods(context);
    const pod = pods[roll % pods.length];
    if (!pod) return false;
    context.writes.podLosses++;
    context.note(`deleting ${pod.metadata.name}`);
    return context.stage.api.use(() => context.workload.deleteUnlessGone(pod));
  },

  /** The evictions of `kubectl drain`. Its cordon would reach the other trials, which share nodes. */
  async 'drain a node'(context, roll) {
    const pods = livePods(context);
    const node = pods[roll % pods.length]?.spec.nodeName;
    const victims = pods.filter(({ spec }) => spec.nodeName === node);
    context.writes.podLosses += victims.length;
    const evicted = await Promise.all(victims.map((pod) => evict(context, pod)));
    return evicted.includes(true);
  },

  /** Deletes the workload and, once its pods have gone, creates it again from the old manifest. */
  async 'kubectl delete'({ owner, workload, writes, scenario }) {
    const absence = { from: Date.now(), to: Infinity };
    writes.interference.absences.push(absence);
    writes.podLosses += scenario.replicas;
    writes.newTemplates++;
    if (!(await owner.kubectl(['delete', workload.ref, '--wait=false']))) {
      throw new Error('kubectl could not delete the workload.');
    }
    await workload.until(({ pods }) => pods.length === 0);
    absence.to = Date.now();
    await owner.create();
    writes.changedAt = Date.now();
    return true;
  },
};

async function changeTemplate({ writes }: Context, write: () => Promise<boolean>) {
  const changed = await writes.byOther(write);
  if (changed) writes.newTemplates++;
  return changed;
}

function changeWithKubectl(context: Context, verb: string[], ...rest: string[]): Promise<boolean> {
  const { owner, workload } = context;
  return changeTemplate(context, () => owner.kubectl([...verb, workload.ref, ...rest]));
}

function rollout({ owner, workload, writes }: Context, verb: string): Promise<boolean> {
  return writes.byOther(() => owner.kubectl(['rollout', verb, workload.ref]));
}

/** The manifest as it was, as the rollout would have it, or with a third image. */
function apply(context: Context, roll: number): Promise<boolean> {
  const old = oldVersion(context.scenario);
  const versions: Version[] = [old, newVersion(context.scenario), { ...old, image: 'app:3' }];
  return changeTemplate(context, () => context.owner.apply(versions[roll % 3]!, roll % 2 === 0));
}

/** As the HorizontalPodAutoscaler writes it. False while the object is being replaced. */
async function autoscale({ stage, cluster, workload, note }: Context, replicas: number) {
  const query = { fieldManager: 'autoscaler' };
  const scaled = await stage.api.use(() =>
    unless([404], cluster.kube.patch(`${workload.path}/scale`, { spec: { replicas } }, { query })),
  );
  if (scaled) note(`scaled to ${replicas}`);
  return scaled !== undefined;
}

function livePods({ workload }: Context): Pod[] {
  return workload.evidence().pods.filter(({ metadata }) => !metadata.deletionTimestamp);
}

/** Tries again for a while where a disruption budget says no, as a drain does. */
async function evict({ stage, workload, note }: Context, { metadata: { name } }: Pod) {
  for (let attempt = 0; attempt < 5; attempt++, await sleep(300)) {
    try {
      await stage.api.use(() => workload.evictPod(name));
      note(`evicted ${name}`);
      return true;
    } catch (error) {
      if (hasCode(error, 404, 409)) return false;
      if (!hasCode(error, 429, 500)) throw error;
    }
  }
  return false;
}
