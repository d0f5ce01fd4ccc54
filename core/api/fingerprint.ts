/** JSON with sorted keys, and without the empty values that Kubernetes treats as absent. */
export function canonical(value: unknown): string {
  const text = JSON.stringify(value, (_key, item: unknown) => {
    if (item === null || typeof item !== 'object' || Array.isArray(item)) return item ?? undefined;
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return text ?? 'null';
}

export function same(a: unknown, b: unknown): boolean {
  return a === b || canonical(a) === canonical(b);
}

/** A 32-bit FNV-1a hash. Workflow code has no `crypto`, and nothing here guards a secret. */
export function hash(text: string, seed = 0x811c9dc5): number {
  let state = seed;
  for (let index = 0; index < text.length; index++) {
    state = Math.imul(state ^ text.charCodeAt(index), 0x01000193);
  }
  return state >>> 0;
}

/** A short name for a value. It is stored in holds and on pods, so it must never change. */
export function fingerprint(value: unknown): string {
  const text = canonical(value);
  const first = hash(text);
  return [first, hash(text, first)].map((half) => half.toString(36).padStart(7, '0')).join('');
}
