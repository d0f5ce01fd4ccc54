import { createHmac, randomBytes } from 'node:crypto';
import { activityInfo } from '@temporalio/activity';
import * as z from 'zod';
import { canonical } from '../../core/api/fingerprint.js';
import { KEYS } from '../../core/api/keys.js';
import type { KubeObject } from '../../core/objects/objects.js';
import type { ActivityCall } from '../../core/progress/run-history.js';
import { EARLY_REPLACE_STATEFULSET } from '../../migrations/early-runs.js';
import { leftUnsignedSnapshot } from '../../migrations/unsigned-snapshot.js';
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
/** The activity that stores a snapshot. Stored signatures point to its calls, so it keeps this name. */
const REPLACEMENT = ['replaceStatefulSet', EARLY_REPLACE_STATEFULSET];

export function newSigningKey(): string {
  return randomBytes(32).toString('hex');
}

function macOf(key: string, data: unknown): string {
  return createHmac('sha256', key)
    .update(canonical(data) ?? '')
    .digest('hex');
}

/** The annotations for a snapshot with this data. */
export function sign(key: string, data: unknown): Record<string, string> {
  const signature = { ...activityInfo().workflowExecution, mac: macOf(key, data) };
  return { [KEYS.signature]: JSON.stringify(signature) };
}

/** Whether a run of Stayput stored this snapshot. */
export async function isAuthentic({ metadata, data }: Signed): Promise<boolean> {
  const text = metadata.annotations?.[KEYS.signature];
  if (text === undefined) {
    const latest = await latestReplacement();
    return latest !== undefined && leftUnsignedSnapshot(latest);
  }
  const signature = parseSignature(text);
  if (!signature) return false;
  return (await recordedCalls(signature, ...REPLACEMENT)).some(({ args }) => {
    const key = (args[1] as { signingKey?: unknown } | undefined)?.signingKey;
    return typeof key === 'string' && macOf(key, data) === signature.mac;
  });
}

async function latestReplacement(): Promise<ActivityCall | undefined> {
  const { workflowExecution: own } = activityInfo();
  if (!own) return undefined;
  for (const run of [own, ...(await latestRuns(own.workflowId, RUNS_TO_SEARCH))]) {
    const latest = (await recordedCalls(run, ...REPLACEMENT)).at(-1);
    if (latest) return latest;
  }
  return undefined;
}

function parseSignature(text: string): z.output<typeof signatureSchema> | undefined {
  try {
    return signatureSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
