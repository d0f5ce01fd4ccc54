import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSpec } from '../../core/api/spec.js';
import { asSummary, bytesOf, escapeMarkdown, plainText } from '../../core/api/text.js';

const texts = fc.string({ unit: 'binary', maxLength: 400, size: 'max' });

test.each([
  ['CVE\x1b[2J-1', 'CVE-1'],
  ['\x1b[1;31mred\x9b0m', 'red'],
  ['\x1b]0;title\x07text', 'text'],
  ['\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\', 'link'],
  ['cut\x1b]0;short', 'cut ]0;short'],
  ['cut\x1b[1;', 'cut [1;'],
])('the terminal commands in %j are dropped whole, or made harmless', (text, plain) => {
  expect(plainText(text)).toBe(plain);
});

test("someone else's text stays one line of text", () => {
  expect(plainText('a\u001b[2J\r\nb\u202ec')).toBe('a b c');
  expect(escapeMarkdown('![x](u)\n<b>*')).toBe('!\\[x\\](u) \\<b\\>\\*');
});

test('a summary has no control character, and fits in 200 bytes', () => {
  const property = fc.property(texts, (text) => {
    expect(bytesOf(text)).toBe(Buffer.byteLength(text));
    expect(Buffer.byteLength(asSummary(text))).toBeLessThanOrEqual(200);
    expect(asSummary(text)).not.toMatch(/[\p{Cc}\p{Cs}]/u);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  [{ retries: 2147483647 }, {}, 'retries must be at most'],
  [{}, { name: 'n'.repeat(256) }, 'name must have 1 to 255 bytes'],
  [{}, { name: '語'.repeat(86) }, 'name must have 1 to 255 bytes'],
  [{}, { name: '__temporal_x' }, 'name must not start with'],
  [{}, { taskQueue: '/_sys/x' }, 'taskQueue must not start with /_sys/'],
  [{}, { taskQueue: 'ops\u0000' }, 'taskQueue must have no control characters'],
])('an activity hook that Temporal would not take is refused (%#)', (hook, activity, message) => {
  const afterReady = [{ ...hook, activity: { name: 'handOff', taskQueue: 'ops', ...activity } }];
  const spec = { target: { kind: 'StatefulSet', name: 'cache' }, hooks: { afterReady } };
  expect(() => parseSpec(spec)).toThrow(message);
});
