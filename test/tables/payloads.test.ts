import { createHash } from 'node:crypto';
import { type SerializationContext, defaultPayloadConverter } from '@temporalio/common';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../core/api/limits.js';
import type { Refusal } from '../../core/api/refusal.js';
import { activityIdOf } from '../../core/api/release.js';
import { PodStatusCache } from '../../core/progress/pod-status-cache.js';
import type { PodAction } from '../../core/progress/reconcile-result.js';
import { type SlotStatus, omissionNote, podStatusesOf } from '../../core/progress/status-delta.js';
import { type ClaimsByPod, requireConfirmed } from '../../core/volumes/claims.js';
import { workerConverter } from '../../worker/payloads.js';
import { isUnreadable, payloadConverter } from '../../workflows/payload-converter.js';

const LIMIT = 2 * 1024 * 1024;
const FAR_BELOW = LIMIT * 0.7;
const where = { namespace: 'default', workflowId: 'w' };
const ACTIVITY: SerializationContext = { type: 'activity', isLocal: false, ...where };
const WORKFLOW: SerializationContext = { type: 'workflow', ...where };
const [codec] = workerConverter({}).payloadCodecs!;

const random = (seed: string, length: number) =>
  createHash('sha256').update(seed).digest('hex').slice(0, length);

/** As the worker sends it. It must also come back as it was. */
async function sizeOf(value: unknown, context: SerializationContext): Promise<number> {
  const payload = payloadConverter.toPayload(value);
  const [sent] = await codec.encode([payload], context);
  const [received] = await codec.decode([sent], context);
  expect(Buffer.compare(received.data!, payload.data!)).toBe(0);
  return sent.data!.length;
}

function rowsWith(nameLength: number, nodeLength: number): SlotStatus[] {
  return Array.from({ length: LIMITS.pods }, (_, ordinal) => {
    const name = `-${ordinal}`.padStart(nameLength, 'p');
    const node = random(`node ${ordinal}`, 16).padStart(nodeLength, 'n').slice(-nodeLength);
    const why = 'image of container app; '.repeat(8);
    return { slot: name, name, node, ordinal, state: 'Updated', method: 'InPlace', why };
  });
}

describe.each([
  [63, 63],
  [63, 253],
  [253, 253],
])('10,000 pods with names of %i and nodes of %i characters', (nameLength, nodeLength) => {
  const rows = rowsWith(nameLength, nodeLength);
  const uidOf = (name: string) => random(name, 32);

  test('a status or a result keeps the failed pods, and says that it left others out', async () => {
    const failed: SlotStatus = { ...rows.at(-1)!, state: 'Failed', detail: 'crashes' };
    const pods = podStatusesOf([...rows.slice(0, -1), failed]);
    expect(await sizeOf({ pods }, WORKFLOW)).toBeLessThan(LIMIT * 0.4);
    expect(pods.at(-1)).toMatchObject({ name: failed.name, state: 'Failed' });
    expect(omissionNote(pods.length, rows.length)).toEqual([expect.stringContaining('of 10000')]);
  });

  test("a report, the input of an activity and a scale's claims stay far from the limit", async () => {
    const cache = new PodStatusCache();
    cache.apply(
      { whole: true, rows: rows.map((row) => ({ ...row, state: 'Updating' })) },
      cache.digest(),
    );
    const hooks = Object.fromEntries(
      rows.map(({ name }) => [`afterReady/${uidOf(name)}`, 'passed']),
    );
    const desired = { hooks, vacated: rows.map(({ slot }) => slot) };
    const claims = rows.map(({ name }) => [name, { [`data-${name}`]: uidOf(name) }]);
    for (const value of [
      { whole: true, rows },
      [desired, cache.digest()],
      Object.fromEntries(claims),
    ]) {
      expect(await sizeOf(value, ACTIVITY)).toBeLessThan(LIMIT * 0.4);
    }
  });

  test('the state that continues as new stays far from the limit', async () => {
    const cache = new PodStatusCache();
    cache.apply({ whole: true, rows }, cache.digest());
    cache.recordActions(rows.map((row) => ({ ...row, verb: 'evict' }) as unknown as PodAction));
    const saved = { savedBy: 'run', cache: cache.save() };
    expect(await sizeOf(saved, WORKFLOW)).toBeLessThan(LIMIT * 0.4);
  });

  test('a refusal does not list more claims than a request could confirm', () => {
    const doomed: ClaimsByPod = Object.fromEntries(
      rows.map(({ name }) => [name, { [`data-${name}`]: uidOf(name) }]),
    );
    expect(() => requireConfirmed(doomed, { names: [] })).toThrow(
      expect.objectContaining<Partial<Refusal>>({
        message: expect.stringContaining('smaller steps'),
        unconfirmedClaims: undefined,
      }),
    );
  });
});

test('10,000 pods with short names are all listed', async () => {
  const pods = podStatusesOf(rowsWith(10, 10));
  expect(pods).toHaveLength(LIMITS.pods);
  expect(await sizeOf({ pods }, WORKFLOW)).toBeLessThan(FAR_BELOW);
});

test('a plan, which names each pod in its steps too, stays far from the limit', async () => {
  const rows = rowsWith(63, 253);
  const plan = { pods: podStatusesOf(rows), steps: [{ pods: rows.map(({ name }) => name) }] };
  expect(await sizeOf(plan, WORKFLOW)).toBeLessThan(FAR_BELOW);
});

test('what a client reads is never compressed', async () => {
  const payload = defaultPayloadConverter.toPayload({ pods: podStatusesOf(rowsWith(10, 10)) });
  expect((await codec.encode([payload], WORKFLOW))[0]).toBe(payload);
});

test('a payload on which the codec throws reaches the workflow as unreadable', async () => {
  const wrongKey = { encode: codec.encode, decode: () => Promise.reject(new Error('wrong key')) };
  const tolerant = workerConverter({ payloadCodecs: [wrongKey] }).payloadCodecs!.at(-1)!;
  const [payload] = await tolerant.decode([defaultPayloadConverter.toPayload({ step: 1 })]);
  expect(isUnreadable(payloadConverter.fromPayload(payload))).toBe(true);
});

test("a result that cannot be decoded fails the workflow task, unless it is a user's hook's", () => {
  const payload = { metadata: { encoding: Buffer.from('binary/encrypted') } };
  const decode = (isHook: boolean) =>
    payloadConverter.fromPayload(payload, { ...ACTIVITY, activityId: activityIdOf(1, isHook) });
  expect(() => decode(false)).toThrow('cannot decode a result');
  expect(isUnreadable(decode(true))).toBe(true);
});
