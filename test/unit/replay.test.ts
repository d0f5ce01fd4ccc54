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
import * as exported from '../../workflows/index.js';
import { type Recording, load } from '../histories/store.js';

const PATIENCE_MS = 120_000;
const recordings = await load();
let workflowBundle: WorkflowBundle;

beforeAll(async () => {
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger });
  const workflowsPath = fileURLToPath(new URL('../../workflows/index.ts', import.meta.url));
  workflowBundle = await bundleWorkflowCode({ workflowsPath, logger });
}, PATIENCE_MS);

async function failuresOf(replayed: Recording[]): Promise<string[]> {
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

test('every recorded history replays on this code', { timeout: PATIENCE_MS }, async () => {
  expect(await failuresOf(recordings)).toEqual([]);
});

test('a history that took another path does not', { timeout: PATIENCE_MS }, async () => {
  const rollout = recordings.find(({ name }) => name.endsWith('rollout-steps.json'));
  const altered = JSON.parse(JSON.stringify(rollout).replace('"updateInPlace"', '"recreate"'));
  expect(await failuresOf([altered])).toEqual([expect.stringContaining('Determinism')]);
});

test('every workflow type has a history', () => {
  const types = Object.entries(exported).filter(([, value]) => typeof value === 'function');
  const recorded = recordings.map(
    ({ history }) => history.events[0]?.workflowExecutionStartedEventAttributes?.workflowType,
  );
  for (const [name] of types) expect(recorded).toContainEqual({ name });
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
