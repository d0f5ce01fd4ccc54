import { expect, test } from 'vitest';
import { parseDocuments } from '../../../cli/input/documents.js';
import { readScalar } from '../../../cli/input/scalars.js';
import { decode } from '../../../cli/input/text.js';
import { Refusal } from '../../../core/api/refusal.js';

const read = (file: string | Buffer) =>
  parseDocuments(decode(Buffer.from(file), 'f.yaml'), 'f.yaml').map(({ value }) => value);

const plain = 'name: café\nscript: |\n  one\n  two\nports: [80, 443]\n';
const value = { name: 'café', script: 'one\ntwo\n', ports: [80, 443] };
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

test.for([
  ['CRLF', plain.replaceAll('\n', '\r\n')],
  ['CR', plain.replaceAll('\n', '\r')],
  ['a BOM', `\uFEFF${plain}`],
  ['UTF-16 from PowerShell', utf16(`\uFEFF${plain.replaceAll('\n', '\r\n')}`)],
  ['big-endian UTF-16', utf16(`\uFEFF${plain}`).swap16()],
  ['comments and empty documents', `# Source: a\n---\n---\n# b\n${plain}...\n---\n\uFEFF# c\n`],
  ['a YAML 1.2 directive', `%YAML 1.2\n---\n${plain}`],
  ['JSON indented with tabs', JSON.stringify(value, null, '\t')],
  [
    'kyaml',
    '---\n{\n  name: "café",\n  script: "\\\n   one\\n\\\n   two\\n\\\n  ",\n  ports: [\n    80,\n    443,\n  ],\n}\n',
  ],
] as const)('a file with %s reads the same', ([, file]) => {
  expect(read(file)).toEqual([value]);
});

test('UTF-16 with no BOM is refused, with what to do', () => {
  expect(() => read(utf16(plain))).toThrow(/^f.yaml, line 1: .* Save the file as UTF-8\.$/);
});

test('a replacement character that a UTF-8 file really has is kept', () => {
  expect(read('a: \uFFFD')).toEqual([{ a: '\uFFFD' }]);
});

test('JSON objects one after another are separate documents', () => {
  expect(read('{"a":1}\n{\n  "b": {\n  }\n}\n\n{"c":3}')).toEqual([{ a: 1 }, { b: {} }, { c: 3 }]);
});

test.for([
  ['0644', 420],
  ['0o644', 420],
  ['0x1F', 31],
  ['-010', -8],
  ['08', 8],
  ['1_000', 1000],
  ['1e3', 1000],
  ['.5', 0.5],
  ['yes', true],
  ['Off', false],
  ['~', null],
  ['2024-01-01', '2024-01-01'],
  ['2024-01-01T10:00:00Z', '2024-01-01T10:00:00Z'],
  ['22:22', '22:22'],
  ['1.2.3', '1.2.3'],
  ['500m', '500m'],
  ['12e4567', '12e4567'],
  ['_1', '_1'],
  ['.', '.'],
  ['=', '='],
] as const)('an unquoted %s is %j, as Kubernetes reads it', ([text, expected]) => {
  expect(readScalar(text)).toBe(expected);
  expect(read(`[${text}, "${text}", !!str ${text}]`)).toEqual([[expected, text, text]]);
});

test("a mapping's own keys win over merged ones, and the first merged over the second", () => {
  const [{ c }] = read('a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}') as [
    { c: object },
  ];
  expect(c).toEqual({ x: 3, y: 1, z: 2 });
});

test('an alias keeps its meaning when the anchor is named again', () => {
  expect(read('[&a 1, &b [*a], &a 2, *b, *a]')).toEqual([[1, [1], 2, [1], 2]]);
});

test('a key that a chart renders twice with one value is accepted', () => {
  expect(read('app: x\napp: x')).toEqual([{ app: 'x' }]);
});

test('__proto__ is a key like any other', () => {
  const [parsed] = read('__proto__: {polluted: true}');
  expect(Object.keys(parsed as object)).toEqual(['__proto__']);
  expect(parsed).not.toHaveProperty('polluted');
});

const bomb = Array.from(
  { length: 12 },
  (_, n) => `l${n}: &l${n} [${Array(9).fill(n ? `*l${n - 1}` : 'x')}]`,
);

test.for([
  ['a tab', 'a:\n\tb: 1', /line 2: .*Tabs/],
  ['a fault in a later document', 'a: 1\n---\nb: 1\nc: [1\nd: 2', /line 5: invalid YAML/],
  ['a repeated key', 'a: 1\nb: 2\na: 3', /line 3: the key a is given twice/],
  ['an unrendered chart', 'a: 1\nimage: {{ .Values.image }}', /line 2: .*render it first/],
  ['an unquoted wildcard', 'a: *b', /line 1: \*b has no anchor/],
  ['a loop', 'a: &a [*a]', /line 1: \*a contains itself/],
  ['a foreign tag', 'a: !Ref b', /line 1: the tag !Ref/],
  ['an alias bomb', bomb.join('\n'), /aliases make this file too large/],
  ['deep nesting', '['.repeat(200) + ']'.repeat(200), /nested more than 128/],
  ['nesting beyond the stack', '['.repeat(20_000) + ']'.repeat(20_000), /nested/],
  ['Windows-1252', Buffer.from('a: 1\nb: café', 'latin1'), /line 2: .*Save the file as UTF-8/],
  ['colour codes', 'a: 1\nb: \x1b[32mx', /line 2: the control character U\+001B/],
  ['indentation from a web page', 'a:\n\u00a0\u00a0b: 1', /line 2: .*special space/],
  ['a Markdown fence', '```yaml\na: 1\n```', /line 1: .*Markdown fence/],
] as const)('%s is refused with the file, line and cause', ([, file, cause]) => {
  expect(() => read(file)).toThrow(Refusal);
  expect(() => read(file)).toThrow(/^f\.yaml, line \d+: /);
  expect(() => read(file)).toThrow(cause);
});
