import type { LabelSelector } from './objects.js';

export function selects(
  selector: LabelSelector | undefined,
  labels: Record<string, string> = {},
): boolean {
  if (!selector) return false;
  const has = (key: string): boolean => Object.hasOwn(labels, key);
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
      if (operator === 'Exists' || operator === 'DoesNotExist') {
        return has(key) === (operator === 'Exists');
      }
      return (has(key) && values.includes(labels[key] ?? '')) === (operator === 'In');
    })
  );
}

/** A stored selector as a query. The API server has already checked its keys and values. */
export function selectorQuery({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [...Object.entries(matchLabels).map((pair) => pair.join('=')), ...expressions].join(',');
}

/** Whether a key matches one of the patterns, in which only `*` is special. */
export function matchesAny(patterns: string[], key: string): boolean {
  return patterns.some((pattern) => {
    const [head = '', ...parts] = pattern.split('*');
    const tail = parts.pop();
    if (tail === undefined) return key === pattern;
    if (!key.startsWith(head)) return false;
    let at = head.length;
    for (const part of parts) {
      const found = key.indexOf(part, at);
      if (found < 0) return false;
      at = found + part.length;
    }
    return at <= key.length - tail.length && key.endsWith(tail);
  });
}
