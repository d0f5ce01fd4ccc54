import fc from 'fast-check';

/** Every object inherits these, so they are found in a map that does not have them. */
export const INHERITED = ['__proto__', 'constructor', 'toString', 'valueOf', 'toJSON', 'length'];

const ODD_TEXT = [
  ...INHERITED,
  ...['', ' ', '\n', '\0', '\x1b[2J', '\ud800', '☕', '*', '../x', 'a=b', 'a,b', '$patch'],
  ...['0', '-1', '00', '1e3', '1.5', '99999', '0%', '101%', '0s', '366d', 'PAUSE', 'null'],
  'x'.repeat(5000),
];
const ODD_NUMBERS = [0, -1, 0.5, 65_536, 2 ** 31, 2 ** 53, 1e21, 1e308, -1e308, 5e-324];

export const oddKey = fc.oneof(fc.constantFrom(...ODD_TEXT), fc.string({ maxLength: 4 }));

const oddScalar = fc.oneof(oddKey, fc.constantFrom(...ODD_NUMBERS, null, true, false));

/** JSON of the kinds that a reader is least likely to expect. */
export const oddValue: fc.Arbitrary<unknown> = fc.oneof(
  { arbitrary: oddScalar, weight: 4 },
  fc.constantFrom<unknown>(null, {}, [], [null], [[]], [{}], { toString: null }),
  fc.array(oddScalar, { maxLength: 3 }),
  fc.array(fc.tuple(oddKey, oddScalar), { maxLength: 2 }).map(Object.fromEntries),
);

type Path = string[];

function pathsIn(value: unknown): Path[] {
  if (typeof value !== 'object' || value === null) return [[]];
  const inner = Object.entries(value).flatMap(([key, item]) =>
    pathsIn(item).map((path) => [key, ...path]),
  );
  return [...inner, []];
}

/** A copy in which `change` has replaced the value at the path. Undefined removes it. */
function changeAt(
  value: unknown,
  [key, ...rest]: Path,
  change: (old: unknown) => unknown,
): unknown {
  if (key === undefined) return change(value);
  const entries = Object.entries(value as object)
    .map(([name, item]) => [name, name === key ? changeAt(item, rest, change) : item] as const)
    .filter(([, item]) => item !== undefined);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

const mutation = fc.record({
  how: fc.constantFrom('replace', 'replace', 'replace', 'remove', 'add', 'rename', 'wrap', 'copy'),
  where: fc.noBias(fc.nat()),
  from: fc.noBias(fc.nat()),
  key: oddKey,
  value: oddValue,
});

type Mutation = typeof mutation extends fc.Arbitrary<infer T> ? T : never;

function mutate(root: unknown, { how, where, from, key, value }: Mutation): unknown {
  const paths = pathsIn(root);
  const pick = (roll: number) => paths[roll % paths.length] as Path;
  const changed = changeAt(root, pick(where), (old) => {
    if (how === 'remove') return undefined;
    if (how === 'wrap') return [old];
    if (how === 'copy') {
      return pick(from).reduce((at, step) => Reflect.get(at as object, step), root);
    }
    if (how === 'replace' || typeof old !== 'object' || old === null) return value;
    if (Array.isArray(old)) return [...old, value];
    const [first, ...others] = Object.entries(old);
    return how === 'rename' && first
      ? Object.fromEntries([[key, first[1]], ...others])
      : { ...old, [key]: value };
  });
  return changed ?? null;
}

/** One of these valid values, with up to three of its parts replaced, removed, added or moved. */
export function mutated(...valid: unknown[]): fc.Arbitrary<unknown> {
  const samples = valid.map((each) => JSON.parse(JSON.stringify(each)) as unknown);
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(mutation, { maxLength: 2 }), mutation)
    .map(([sample, more, first]) => [first, ...more].reduce(mutate, sample));
}

/** Text made of the pieces of a syntax, in any order. */
export function jumble(pieces: string[], most = 10): fc.Arbitrary<string> {
  return fc
    .array(fc.constantFrom(...pieces), { maxLength: most, size: 'max' })
    .map((parts) => parts.join(''));
}

export const YAML_PIECES = [
  ...['\n', '\n  ', '\t', '\r', ' ', ': ', '- ', '? ', ',', '[', ']', '{', '}', '"', "'", '\\'],
  ...['&a ', '*a', '<<: ', '---\n', '...\n', '%', '#', '|', '>', '! ', '!!int ', '!!binary '],
  ...['!!set ', '!!omap ', '0', '~', 'a', '\u00a0', '\uFEFF', ...INHERITED],
];

/** One of these valid texts, with up to three stretches cut out or overwritten. */
export function mistyped(valid: string[], pieces = YAML_PIECES): fc.Arbitrary<string> {
  const edit = fc.record({ at: fc.noBias(fc.nat()), cut: fc.nat(6), put: jumble(pieces, 2) });
  return fc
    .tuple(fc.constantFrom(...valid), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([sample, edits]) =>
      edits.reduce((text, { at, cut, put }) => {
        const start = at % (text.length + 1);
        return text.slice(0, start) + put + text.slice(start + cut);
      }, sample),
    );
}

/** A long run of one short unit, which is what makes a regular expression backtrack. */
export function repeated(pieces: string[], length: number): fc.Arbitrary<string> {
  const unit = jumble(pieces, 2).filter((text) => text !== '');
  return fc
    .tuple(jumble(pieces, 2), unit, jumble(pieces, 1))
    .map(([head, middle, tail]) => head + middle.repeat(length / middle.length) + tail);
}

/** The most that the API server stores in one object's annotations. */
export const ANNOTATION_BYTES = 256 * 1024;
