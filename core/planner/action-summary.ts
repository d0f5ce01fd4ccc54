import { listOf, plural } from '../api/text.js';
import type { Pod } from '../objects/objects.js';
import { containerNamed } from '../objects/template.js';
import { describeMethodReason } from '../reasons/method.js';
import type { Method } from '../update/method.js';
import type { PodWrite } from './decision.js';

/**
 * The summary of a batch in the workflow's history. Pods whose writes read alike are listed
 * together.
 */
export function describePodWrites(writes: PodWrite[]): string {
  const podsByText = new Map<string, string[]>();
  for (const write of writes) {
    const text = describePodWrite(write);
    const pods = podsByText.get(text) ?? [];
    pods.push(write.slot.name);
    podsByText.set(text, pods);
  }
  const subject = (pods: string[]): string =>
    pods.length > 4 ? `${plural(pods.length, 'pod')} from ${pods[0]}` : listOf(pods, 4);
  const parts = [...podsByText].map(([text, pods]) => `${subject(pods)}: ${text}`);
  return listOf(parts, 3, ' · ');
}

function describePodWrite({ verb, pod, outdated }: PodWrite): string {
  const why = outdated && describeMethodReason(outdated.method.reason);
  switch (verb) {
    case 'patch':
      return describePatch(pod, outdated?.method);
    case 'resize':
      return `resize in place (${why})`;
    case 'evict':
    case 'retire':
      return `recreate (${why})`;
    case 'closeGate':
      return 'leave its Services';
    case 'openGate':
      return 'join its Services';
    case 'renew':
      return 'keep its place in the disruption budget';
    case 'settle':
      return 'done';
    case 'nudge':
      return 'ask for its new claim';
  }
}

function describePatch(pod: Pod, method: Method | undefined): string {
  if (method?.kind !== 'InPlace') return 'mark as updated, with no restart';
  if (method.restarts.length === 0) {
    return `in place with no restart (${describeMethodReason(method.reason)})`;
  }
  const images = method.restarts.map((name) => {
    const before = shortImage(containerNamed(pod.spec, name)?.image);
    return `${name} ${before} → ${shortImage(method.edit.images[name])}`;
  });
  return `in place, ${images.join(', ')}`;
}

/** The last part of an image's name, with a digest cut short. */
function shortImage(image = ''): string {
  return image.replace(/^.*\//, '').replace(/(@sha\d+:.{8}).*/, '$1');
}
