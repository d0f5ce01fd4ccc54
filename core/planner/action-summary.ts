import { listOf } from '../api/text.js';
import type { Pod } from '../objects/objects.js';
import { containerNamed } from '../objects/template.js';
import { describeAmounts } from '../reasons/change.js';
import { describeMethodReason } from '../reasons/method.js';
import type { Method } from '../update/method.js';
import type { PodWrite } from './decision.js';

/** Leaves room in a summary's 200 bytes for what is done to the pods. */
const MOST_NAMES = 12;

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
  const parts = [...podsByText].map(([text, pods]) => `${podNames(pods)}: ${text}`);
  return listOf(parts, 3, ' · ');
}

/** Beyond two pods, the part that their names share is written once: `cache-5, -4, -3`. */
function podNames(names: string[]): string {
  const prefix = names[0]?.replace(/-[^-]*$/, '') ?? '';
  const shorten = (name: string, index: number): string =>
    index > 0 && name.startsWith(`${prefix}-`) ? name.slice(prefix.length) : name;
  return listOf(names.length > 2 ? names.map(shorten) : names, MOST_NAMES);
}

function describePodWrite({ verb, followedBy, pod, outdated }: PodWrite): string {
  const why = outdated && describeMethodReason(outdated.method.reason);
  switch (followedBy ?? verb) {
    case 'patch':
      return describePatch(pod, outdated?.method);
    case 'resize':
      return describeResize(pod, outdated?.method);
    case 'evict':
    case 'retire':
      return `recreate (${why})`;
    case 'refresh':
      return 'refresh its config files';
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

function describeResize(pod: Pod, method: Method | undefined): string {
  const resized = method?.kind === 'InPlace' ? Object.entries(method.edit.resources) : [];
  const amounts = resized.map(([name, { requests, limits }]) => {
    const before = containerNamed(pod.spec, name)?.resources;
    const after = {
      requests: { ...before?.requests, ...requests },
      limits: { ...before?.limits, ...limits },
    };
    return `${name} (${describeAmounts(before, after)})`;
  });
  return ['resize in place', ...amounts].join(', ');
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
