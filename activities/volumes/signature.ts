import { createHmac, randomBytes } from 'node:crypto';
import { activityInfo } from '@temporalio/activity';
import * as z from 'zod';
import { canonical } from '../../core/api/fingerprint.js';
import type { KubeObject } from '../../core/objects/objects.js';
import { KEYS } from '../../core/stored/keys.js';
import type { RunId } from '../history/decode.js';
import { latestRuns, recordedCalls } from '../history/read.js';

// Whoever may create a ControllerRevision could write a snapshot, and have Stayput create any
// StatefulSet from it. So a snapshot is signed, with a key that only the run's history holds.

type Signed = KubeObject & { data: unknown };

const signatureSchema = z.object({
  workflowId: z.string().min(1),
  runId: z.guid(),
  mac: z.string(),
});
const RUNS_TO_SEARCH = 20;

export function newSigningKey(): string {
  return randomBytes(32).toString('hex');
}

function macOf(key: string, data: unknown): string {
  return createHmac('sha256', key)
    .update(canonical(data) ?? '')
    .digest('hex');
}

/** The annotations for a snapshot with this data. An earlier release's run has no key. */
export function sign(key: string | undefined, data: unknown): Record<string, string> {
  if (key === undefined) return {};
  const signature = { ...activityInfo().workflowExecution, mac: macOf(key, data) };
  return { [KEYS.signature]: JSON.stringify(signature) };
}

/** Whether a run of Stayput stored this snapshot. */
export async function isAuthentic({ metadata, data }: Signed): Promise<boolean> {
  const text = metadata.annotations?.[KEYS.signature];
  if (text === undefined) return isLeftByEarlierRelease();
  const signature = parseSignature(text);
  if (!signature) return false;
  const calls = await replacementCallsOf(signature);
  return calls.some(({ key }) => key !== undefined && macOf(key, data) === signature.mac);
}

/**
 * An earlier release signed nothing. Its snapshot is trusted if its latest `reshape` activity never
 * finished.
 */
async function isLeftByEarlierRelease(): Promise<boolean> {
  const { workflowExecution: own } = activityInfo();
  if (!own) return false;
  for (const run of [own, ...(await latestRuns(own.workflowId, RUNS_TO_SEARCH))]) {
    const latest = (await replacementCallsOf(run)).at(-1);
    if (latest) return latest.key === undefined && !latest.completed;
  }
  return false;
}

async function replacementCallsOf(run: RunId): Promise<{ key?: string; completed: boolean }[]> {
  const calls = await recordedCalls(run, 'reshape');
  return calls.map(({ args, outcome }) => ({
    key: (args[1] as { signingKey?: string } | undefined)?.signingKey,
    completed: outcome === 'completed',
  }));
}

function parseSignature(text: string): z.output<typeof signatureSchema> | undefined {
  try {
    return signatureSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
