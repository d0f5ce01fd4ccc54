import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diff } from '../../core/objects/diff.js';
import { quantity } from '../../core/objects/quantity.js';
import { resized } from '../../core/objects/resources.js';
import { templateKey } from '../../core/objects/template.js';
import { immutableChangesOf } from '../../core/volumes/immutable-fields.js';
import { SEEDED } from './promises/model.js';

test.for([
  ['1.2Gi', 1288490188.8],
  ['1288490188800m', 1288490188.8],
  ['0.1234Gi', 132499741.082],
  ['1.1', 1.1],
  ['0.0001', 0.001],
  ['1n', 0.001],
  ['+.5', 0.5],
  ['5.', 5],
  ['-1500m', -1.5],
  ['1E3', 1000],
  ['1E', 1e18],
  ['1e-2', 0.01],
  ['1Pi', 2 ** 50],
  [' 1k ', 1000],
  [undefined, 0],
  ...['', 'Gi', '.', '1K', '1gi', '1 Gi', '0x10', 'Infinity', '1e3k', '1e999', '1\n1'].map(
    (text) => [text, NaN],
  ),
])('the quantity %j is %d', ([text, value]) => {
  expect(quantity(text)).toBe(value);
});

test('any text, of any length, is a finite quantity or NaN', () => {
  const texts = fc.string({ unit: fc.constantFrom(...'0199.+-eEKMimn x') });
  fc.assert(
    fc.property(texts, (text) => Math.abs(quantity(text)) !== Infinity),
    SEEDED,
  );
  const digits = '1'.repeat(2_000_000);
  for (const text of [`${digits}x`, `${digits}.${digits}.`, `1e${digits}`, digits]) {
    expect(quantity(text)).toBeNaN();
  }
});

test('thousandths have the same value however they are spelled', () => {
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 2 ** 40 }), (milli) => {
      const decimal = `${Math.floor(milli / 1000)}.${`${milli % 1000}`.padStart(3, '0')}`;
      for (const text of [`${milli}m`, `${milli}000u`, `${milli}e-3`, decimal]) {
        expect(quantity(text)).toBe(milli / 1000);
      }
    }),
    SEEDED,
  );
});

test('memory is compared in whole bytes, and CPU in whole millicores', () => {
  const limits = (cpu, memory) => ({ limits: { cpu, memory } });
  expect(resized(limits('0.1001', '1.2Gi'), limits('101m', '1288490189'))).toEqual([]);
  expect(resized(limits('0.1001', '1.2Gi'), limits('100m', '1288490188'))).toEqual([
    'cpu',
    'memory',
  ]);
});

function templateWith(size, divisor) {
  const resourceFieldRef = { containerName: 'app', resource: 'limits.memory', divisor };
  const downwardAPI = { items: [{ path: 'limit', resourceFieldRef }] };
  const resources = { limits: { memory: size, 'ephemeral-storage': size } };
  const env = [{ name: 'LIMIT', valueFrom: { resourceFieldRef } }];
  return {
    spec: {
      resources,
      overhead: { memory: size },
      initContainers: [{ name: 'setup', resources }],
      containers: [{ name: 'app', resources, env }],
      volumes: [
        { name: 'scratch', emptyDir: { sizeLimit: size } },
        { name: 'facts', downwardAPI },
        { name: 'all', projected: { sources: [{ downwardAPI }] } },
        { name: 'disk', ephemeral: { volumeClaimTemplate: { spec: { resources } } } },
      ],
    },
  };
}

test('a quantity that is only spelled otherwise is no difference, wherever it stands', () => {
  const from = templateWith('1Gi', '1Mi');
  expect(diff(from, templateWith('1073741824', '1048576'))).toEqual([]);
  expect(diff(templateWith('1Gi', '0'), templateWith('1Gi', '1'))).toEqual([]);
  expect(diff(from, templateWith('1G', '1M'))).toHaveLength(13);
});

test('text that only looks like a quantity is compared as text', () => {
  const withText = (value) => ({
    metadata: { labels: { sizeLimit: value } },
    spec: {
      nodeSelector: { memory: value },
      containers: [{ name: 'a', env: [{ name: 'limits', value }] }],
    },
  });
  expect(diff(withText('1k'), withText('1000'))).toHaveLength(3);
});

test("a template's stored key still follows its spelling", () => {
  expect(templateKey(templateWith('1Gi', '1'))).not.toBe(
    templateKey(templateWith('1073741824', '1')),
  );
});

test('a claim size is no change where the server has rounded it up', () => {
  const claims = (storage) => [
    { metadata: { name: 'data' }, spec: { resources: { requests: { storage } } } },
  ];
  const live = { spec: { volumeClaimTemplates: claims('132499741082m') } };
  expect(immutableChangesOf(live, { volumeClaimTemplates: claims('0.1234Gi') })).toBeUndefined();
});
