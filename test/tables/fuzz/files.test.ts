import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { check } from '../../../cli/input/check.js';
import { onlyMapping, parseDocuments } from '../../../cli/input/documents.js';
import { readManifest } from '../../../cli/input/manifest.js';
import { readSpec } from '../../../cli/input/spec.js';
import { FILE_BYTES, decode } from '../../../cli/input/text.js';
import { fleetRequest } from '../../../core/api/requests.js';
import { parseSpec } from '../../../core/api/spec.js';
import { KINDS } from '../../../core/api/target.js';
import {
  expectBothOutcomes,
  expectClearRefusal,
  forAll,
  forAllAsync,
  valueOrRefusal,
  withinLimit,
} from './fuzzing.js';
import { YAML_PIECES, jumble, mistyped, mutated, oddValue, repeated } from './inputs.js';
import { fleet, patch, settings, specs, workload } from './samples.js';

const documentsOf = (file: string | Buffer) => parseDocuments(decode(Buffer.from(file), 'f'), 'f');
const valuesOf = (file: string | Buffer) => documentsOf(file).map(({ value }) => value);
const manifestOf = (file: string) => readManifest(documentsOf(file), 'f', {});

const yaml = (value: unknown) => stringify(value, { version: '1.1' });

/** The valid values as files, damaged either before or after they are written out. */
function damagedFiles(...valid: unknown[]): fc.Arbitrary<string> {
  const json = (value: unknown) => JSON.stringify(value, null, 1);
  return fc.oneof(
    mutated(...valid).map(json),
    mutated(...valid).map(yaml),
    mistyped([...valid.map(yaml), ...valid.map(json)]),
  );
}

describe('YAML and JSON', () => {
  test('any JSON value comes back from JSON and from YAML', () => {
    const quoted = { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'QUOTE_DOUBLE' } as const;
    forAll(fc.oneof(fc.jsonValue({ stringUnit: 'grapheme' }), oddValue), (any) => {
      const json = JSON.stringify({ any });
      expect(JSON.stringify(valuesOf(json))).toBe(`[${json}]`);
      expect(JSON.stringify(valuesOf(stringify(JSON.parse(json), quoted)))).toBe(`[${json}]`);
    });
  });

  test('text comes back from every encoding and line ending', () => {
    const lines = fc.array(fc.string({ unit: 'grapheme', maxLength: 5 }), { maxLength: 4 });
    const encodings = fc.constantFrom(
      (text: string) => Buffer.from(text),
      (text: string) => Buffer.from(`\uFEFF${text}`),
      (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
      (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
    );
    const endings = fc.constantFrom('\n', '\r\n', '\r', '\r\r\n');
    forAll(fc.tuple(lines, encodings, endings), ([written, encode, ending]) => {
      expect(decode(encode(written.join(ending)), 'f')).toBe(written.join('\n'));
    });
  });

  test('any bytes, and any jumble of YAML, are read as plain JSON or refused', () => {
    const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));
    const readsAsJson = (file: string | Buffer) => {
      const values = valueOrRefusal(() => valuesOf(file)) ?? [];
      expect(JSON.parse(JSON.stringify(values))).toEqual(values);
    };
    forAll(bytes, readsAsJson);
    forAll(jumble(YAML_PIECES, 14), readsAsJson, 1000);
  });

  test('a long run of any piece of YAML is read or refused', () => {
    forAll(repeated(YAML_PIECES, 6000), (text) => valueOrRefusal(() => manifestOf(text)), 20);
  });
});

test('a damaged manifest gives a valid target or is refused', () => {
  const list = { apiVersion: 'v1', kind: 'List', items: [settings, workload] };
  const accepted: boolean[] = [];
  forAll(damagedFiles(workload, list), (file) => {
    const manifest = valueOrRefusal(() => manifestOf(file));
    accepted.push(manifest !== undefined);
    if (!manifest) return;
    const { kind, name, namespace } = manifest.target;
    expect(KINDS).toContain(kind);
    expect(parseSpec({ target: manifest.target }).target).toEqual(manifest.target);
    expect(manifest.workload).toMatchObject({ kind, metadata: { name, namespace } });
    expect(manifest.others.join()).not.toContain('[object ');
  });
  expectBothOutcomes(accepted);
});

test('a damaged fleet is read, or refused at a line that the file has', () => {
  const accepted: boolean[] = [];
  const property = (file: string) => {
    try {
      const document = onlyMapping(documentsOf(file), 'f', 'fleet');
      check(fleetRequest, document.value, 'fleet', document);
      accepted.push(true);
    } catch (error) {
      expectClearRefusal(error);
      const [, line = 1] = /^f, line (\d+)/.exec((error as Error).message) ?? [];
      expect((error as Error).message).toMatch(/^f\b/);
      expect(Number(line)).toBeLessThanOrEqual(file.split(/[\r\n]/).length);
      accepted.push(false);
    }
  };
  forAll(damagedFiles(fleet), property, 150);
  expectBothOutcomes(accepted);
});

describe('a spec with flags', () => {
  const folder = mkdtempSync(join(tmpdir(), 'stayput-fuzz-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  function saved(name: string, text: string): string {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  }

  test('a damaged spec, alone or with a manifest or flags, is read or refused', async () => {
    const filename = saved('workload.yaml', yaml(workload));
    const flags = fc.constantFrom({}, { filename }, { image: ['app=a:2'] }, { namespace: 'shop' });
    const accepted: boolean[] = [];
    const files = damagedFiles(...specs, { target: specs[0]?.target });
    await forAllAsync(fc.tuple(files, flags), async ([file, given]) => {
      const reading = readSpec([], { spec: saved('spec.yaml', file), ...given });
      accepted.push((await reading.catch(expectClearRefusal)) !== undefined);
    });
    expectBothOutcomes(accepted);
  });

  test('a damaged --patch is read or refused', async () => {
    await forAllAsync(damagedFiles(patch), (text) =>
      readSpec(['sts/cache'], { patch: text }).catch(expectClearRefusal),
    );
  });
});

describe('large files', () => {
  const many = (count: number, item: (index: number) => string) =>
    Array.from({ length: count }, (_, index) => item(index)).join('');

  test.for([
    ['returns', '\r'],
    ['byte order marks', '\uFEFF'],
  ])('the largest file of only %s is decoded', ([, unit]) => {
    const bytes = Buffer.alloc(FILE_BYTES - (FILE_BYTES % 3), unit);
    expect(withinLimit(() => decode(bytes, 'f')).trim()).toBe('');
  });

  test.for([
    ['an apiVersion of dots', () => `kind: Deployment\napiVersion: a${'.'.repeat(1_000_000)}`],
    ['a long tag', () => `a: !${'x'.repeat(100_000)} b`],
    ['a long alias', () => `a: *${'x'.repeat(100_000)}`],
    ['a long name', () => `kind: Deployment\nmetadata: {name: ${'x'.repeat(100_000)}}`],
    ['a long kind', () => `kind: ${'x'.repeat(100_000)}`],
    ['more merged mappings than a call takes arguments', () => `<<: [${'{},'.repeat(130_000)}]`],
    [
      'a list with as many keys as items',
      () => `${many(30_000, (n) => `k${n}: 1\n`)}kind: List\nitems: [${'{},'.repeat(30_000)}]`,
    ],
  ] as const)('%s is refused as a manifest', ([, file]) => {
    expect(withinLimit(() => valueOrRefusal(() => manifestOf(file())))).toBeUndefined();
  });
});
