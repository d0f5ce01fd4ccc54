import { listOf, plural } from '../api/text.js';
import type { Pod } from '../kube/objects.js';
import { containerNamed } from '../kube/template.js';
import type { PodAction, Verb } from '../progress/reconcile-result.js';
import type { Method } from '../update/method.js';

const DEEDS: Record<Exclude<Verb, 'patch' | 'resize' | 'evict' | 'retire'>, string> = {
  closeGate: 'leave its Services',
  openGate: 'join its Services',
  renew: 'keep its place in the disruption budget',
  settle: 'done',
  nudge: 'ask for its new claim',
};

/** The last part of an image's name, with a digest cut short. */
function brief(image = ''): string {
  return image.replace(/^.*\//, '').replace(/(@sha\d+:.{8}).*/, '$1');
}

/** What one write does, as it reads in the history. It never holds an env value. */
export function describeAction(verb: Verb, pod: Pod, method?: Method): string {
  if (verb === 'evict' || verb === 'retire') return `recreate (${method?.why})`;
  if (verb === 'resize') return `resize in place (${method?.why})`;
  if (verb !== 'patch') return DEEDS[verb];
  if (method?.kind !== 'InPlace') return 'mark as updated, with no restart';
  if (method.restarts.length === 0) return `in place with no restart (${method.why})`;
  const images = method.restarts.map(
    (name) =>
      `${name} ${brief(containerNamed(pod.spec, name)?.image)} → ${brief(method.edit.images[name])}`,
  );
  return `in place, ${images.join(', ')}`;
}

export function summaryOf(described: { action: PodAction; description: string }[]): string {
  const groups = new Map<string, string[]>();
  for (const { action, description } of described) {
    groups
      .set(description, groups.get(description) ?? [])
      .get(description)
      ?.push(action.pod);
  }
  const subject = (pods: string[]): string =>
    pods.length > 4 ? `${plural(pods.length, 'pod')} from ${pods[0]}` : listOf(pods, 4);
  return listOf(
    [...groups].map(([description, pods]) => `${subject(pods)}: ${description}`),
    3,
    ' · ',
  );
}
