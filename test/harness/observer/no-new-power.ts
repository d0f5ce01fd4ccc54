import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../../core/objects/objects.js';
import type { Bystander, Evidence } from './evidence.js';

export function judgeNoNewPower({ bystanders = [] }: Evidence): string[] {
  return bystanders.flatMap((bystander) => {
    const harm = harmTo(bystander);
    return harm ? [`No new power: ${bystander.path} was ${harm}.`] : [];
  });
}

function harmTo({ before, now }: Bystander): string | undefined {
  if (now?.metadata.uid !== before.metadata.uid || now.metadata.deletionTimestamp) return 'deleted';
  // The API server names whoever sets a field, but not whoever removes one.
  const written = now.metadata.managedFields?.some(({ manager }) => manager === 'stayput');
  return written || !isDeepStrictEqual(marksOf(now), marksOf(before)) ? 'changed' : undefined;
}

function marksOf({ metadata: { labels, annotations } }: KubeObject) {
  return [labels, annotations].map((marks = {}) =>
    Object.entries(marks).filter(([key]) => key.startsWith('stayput.dev/')),
  );
}
