import { expect, test } from 'vitest';
import { parseSpec } from '../../core/api/spec.js';
import { downgradeBetween } from '../../core/update/downgrade.js';

const target = { kind: 'StatefulSet', name: 'db' } as const;
const templateOf = (image: string) => ({ spec: { containers: [{ name: 'db', image }] } });

test.for([
  ['redis-sentinel', 'redis:7.4.7', 'redis:7.2.11', '7.4'],
  ['redis-sentinel', 'docker.io/bitnami/redis:7.4.1-debian-12-r0', 'bitnami/redis:6.2', '7.4'],
  ['redis-cluster', 'r.example:5000/redis-cluster:8.6.2@sha256:ab', 'redis:8.4', '8.6'],
  ['redis-cluster', 'valkey/valkey:9.0.3', 'valkey/valkey:8-alpine', '9'],
  ['etcd', 'etcd:v3.5.21', 'etcd:v3.4.16', '3.5'],
  ['patroni', 'postgres:16.1', 'postgres:15.18', '16'],
  ['redis-sentinel', 'redis:7.4.7', 'redis:7.4.1', undefined],
  ['redis-sentinel', 'redis:7.2.11', 'redis:7.4.7', undefined],
  ['redis-sentinel', 'redis:8.2.0', 'redis:7.4.7', undefined],
  ['redis-sentinel', 'redis:7.10.0', 'redis:7.4.7', undefined],
  ['redis-sentinel', 'redis:7.4.7', 'redis:7', undefined],
  ['redis-sentinel', 'redis:7.4.7', 'redis:latest', undefined],
  ['redis-sentinel', 'redis:20260101', 'redis:7.2', undefined],
  ['redis-sentinel', 'redis:7.4.7', 'redis:3fa9c1', undefined],
  ['redis-sentinel', 'redis/agent:7.4', 'redis/agent:7.2', undefined],
  ['redis-sentinel', 'redis_exporter:v1.62.0', 'redis_exporter:v1.50.0', undefined],
  ['patroni', 'postgres:15.18', 'postgres:15.17', undefined],
] as const)('under %s, %s to %s falls below %s', ([recipe, from, to, below]) => {
  const { noDowngradeBelow } = parseSpec({ target, recipe });
  expect(downgradeBetween(templateOf(from), templateOf(to), noDowngradeBelow)?.below).toBe(below);
});

test('a user can lift it, and must quote a version', () => {
  const spec = { target, recipe: 'etcd' } as const;
  expect(parseSpec({ ...spec, noDowngradeBelow: {} }).noDowngradeBelow).toEqual({});
  expect(() => parseSpec({ ...spec, noDowngradeBelow: { etcd: [3.1] } })).toThrow('in quotes');
});
