import { afterEach, expect, test, vi } from 'vitest';
import { KEYS } from '../../core/api/keys.js';
import { DRAINING } from '../../core/objects/pod.js';
import { Lag } from '../chaos/lag.js';
import { writeOf } from '../chaos/relay.js';

afterEach(() => void vi.useRealTimers());

const write = (subresource: string, body: object) =>
  writeOf('PATCH', `/api/v1/namespaces/default/pods/app-0${subresource}`, JSON.stringify(body))!;
const gate = (reason: string) => ({ status: { conditions: [{ type: KEYS.gate, reason }] } });

test.for([
  ['a new image', write('', { spec: { containers: [{ image: 'app:2' }] } }), 2000],
  ['a closed gate', write('/status', gate(DRAINING)), 2000],
  ['a resize', write('/resize', {}), 2000],
  ['an opened gate', write('/status', gate('Serving')), 0],
] as const)("the chaos run's lag after a late write of %s", ([, late, expected]) => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const lag = new Lag();
  lag.sent(write('', { metadata: { annotations: { 'stayput.dev/stamp': '1' } } }), 0)(true);
  const answered = lag.sent(late, 0);
  vi.setSystemTime(Date.now() + 2000);
  answered(true);
  expect(lag.longest()).toBe(expected);
});
