import { hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import proto from '@temporalio/proto';
import {
  DefaultLogger,
  Runtime,
  Worker,
  type WorkflowBundle,
  bundleWorkflowCode,
} from '@temporalio/worker';
import { beforeAll, expect, test } from 'vitest';
import { createActivities } from '../../activities/index.js';
import type { Runtime as ActivityRuntime } from '../../activities/runtime.js';
import { bundleOptions } from '../../worker/bundles.js';
import * as exported from '../../workflows/index.js';
import { type Recording, load } from '../histories/store.js';
import { withoutWording } from '../histories/wording.js';

const PATIENCE_MS = 120_000;
const recordings = await load();
let bundle: WorkflowBundle;

beforeAll(async () => {
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger });
  const source = (module: string) => fileURLToPath(new URL(`../../${module}.ts`, import.meta.url));
  bundle = await bundleWorkflowCode({ ...bundleOptions(source), logger });
}, PATIENCE_MS);

async function failuresOf(replayed: Recording[], workflowBundle = bundle): Promise<string[]> {
  const failures: string[] = [];
  const histories = replayed.map(({ workflowId, history }) => ({
    workflowId,
    history: proto.temporal.api.history.v1.History.fromObject(history),
  }));
  let index = 0;
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    const name = replayed[index++]?.name;
    if (error) failures.push(`${name}: ${error.name}: ${error.message}`);
  }
  expect(index).toBe(replayed.length);
  return failures;
}

function attributesOf({ history }: Recording, eventType: string) {
  return history.events.flatMap((event) => event[`${eventType}EventAttributes`] ?? []);
}

test('every recorded history replays on this code', { timeout: PATIENCE_MS }, async () => {
  expect(await failuresOf(recordings)).toEqual([]);
});

/** As if release 0.2.0 had run it on a Temporal that takes IDs of 1,000 bytes. */
function withLongNamespace(recording: Recording): Recording {
  const lengthen = (text: string) => text.replace(/test-[0-9a-f]{8}/g, `$&${'n'.repeat(300)}`);
  return JSON.parse(JSON.stringify(recording), (key, value: unknown) => {
    if (typeof value !== 'string') return value;
    return key === 'data' ? btoa(lengthen(atob(value))) : lengthen(value);
  });
}

test(
  'a fleet and its member replay with IDs that were not cut',
  { timeout: PATIENCE_MS },
  async () => {
    const long = recordings
      .filter(({ name }) => name.endsWith('fleet.json'))
      .map(withLongNamespace);
    const children = long.flatMap((each) =>
      attributesOf(each, 'startChildWorkflowExecutionInitiated'),
    );
    expect(children[0].workflowId.length).toBeGreaterThan(255);
    expect(await failuresOf(long)).toEqual([]);
  },
);

test('a history that took another path does not', { timeout: PATIENCE_MS }, async () => {
  const rollout = recordings.find(({ name }) => name.endsWith('rollout-steps.json'));
  const altered = JSON.parse(JSON.stringify(rollout).replace('"updateInPlace"', '"recreate"'));
  expect(await failuresOf([altered])).toEqual([expect.stringContaining('Determinism')]);
});

test('they replay however the messages are worded', { timeout: PATIENCE_MS }, async () => {
  const code = withoutWording(bundle.code);
  for (const message of ['paused until resume', 'waiting for resume', 'Checking the request']) {
    expect([bundle.code.includes(message), code.includes(message)], message).toEqual([true, false]);
  }
  expect(await failuresOf(recordings, { code })).toEqual([]);
});

test(
  'an interceptor stops at a result that is still encoded',
  { timeout: PATIENCE_MS },
  async () => {
    const plan = structuredClone(recordings.find(({ name }) => name.endsWith('plan.json'))!);
    const [{ result }] = attributesOf(plan, 'activityTaskCompleted');
    result.payloads[0].metadata.encoding = btoa('binary/encrypted');
    expect(await failuresOf([plan])).toEqual([expect.stringContaining('cannot decode a result')]);
  },
);

test('every workflow type has a history', () => {
  const types = Object.entries(exported).filter(([, value]) => typeof value === 'function');
  const recorded = recordings.map(
    ({ history }) => history.events[0]?.workflowExecutionStartedEventAttributes?.workflowType,
  );
  for (const [name] of types) expect(recorded).toContainEqual({ name });
});

test('every activity is in a history', () => {
  const recorded = recordings
    .flatMap((recording) => attributesOf(recording, 'activityTaskScheduled'))
    .map(({ activityType }) => activityType.name);
  const activities = Object.keys(createActivities({} as ActivityRuntime));
  expect(activities.filter((name) => !recorded.includes(name))).toEqual([]);
});

test.for(['rollout', 'fleet'])('a history of %s ends by continuing as new', (name) => {
  const continued = recordings.flatMap((recording) =>
    attributesOf(recording, 'workflowExecutionContinuedAsNew'),
  );
  expect(continued.map(({ workflowType }) => workflowType.name)).toContain(name);
});

test('no history names a machine or a path on one', () => {
  const decode = (key: string, value: unknown) =>
    key === 'data' && typeof value === 'string' ? Buffer.from(value, 'base64').toString() : value;
  for (const { name, history } of recordings) {
    const text = JSON.stringify(history, decode);
    expect(text, name).not.toMatch(/"identity"|"stackTrace"|\/(tmp|home|Users|node_modules)\//);
    expect(text, name).not.toContain(`@${hostname()}`);
  }
});
