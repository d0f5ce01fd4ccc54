import { type Client, isGrpcServiceError } from '@temporalio/client';
import { Refusal } from '../core/api/refusal.js';

const CALL_TIMEOUT_MS = 5000;
const INVALID_ARGUMENT = 3;
const UNIMPLEMENTED = 12;

/** Capabilities without which a workflow cannot run, or cannot be replayed. */
const REQUIRED = {
  upsertMemo: 'memo upserts',
  sdkMetadata: 'SDK metadata',
  encodedFailureAttributes: 'encoded failures',
} as const;

/** Features that an older server ignores, by the minor version that brought each. */
const OPTIONAL = [
  [25, "user metadata, so its UI shows no summary of a run's steps"],
  [28, 'task priorities, so a plan waits behind any backlog of rollouts'],
] as const;

export interface SystemInfo {
  serverVersion?: string | null;
  capabilities?: Partial<Record<keyof typeof REQUIRED, boolean | null>> | null;
}

/** Refuses a server that lacks what Stayput needs, and returns a warning for all else it lacks. */
export function checkServerFeatures({ serverVersion, capabilities }: SystemInfo): string[] {
  const server = serverVersion ? `Temporal server ${serverVersion}` : 'This Temporal server';
  const missing = Object.entries(REQUIRED)
    .filter(([name]) => !capabilities?.[name as keyof typeof REQUIRED])
    .map(([, feature]) => feature);
  if (missing.length > 0) {
    throw new Refusal(`${server} lacks ${missing.join(', ')}. Stayput needs 1.20 or later.`);
  }
  // A server that gives no version is taken to be recent.
  const minor = Number(/^1\.(\d+)/.exec(serverVersion ?? '')?.[1] ?? Infinity);
  return OPTIONAL.filter(([since]) => minor < since).map(
    ([since, feature]) => `${server} lacks ${feature}. That came in 1.${since}.`,
  );
}

/** Asks the server what it supports. Throws a Refusal if Stayput cannot work with it. */
export async function checkTemporal(
  client: Client,
): Promise<{ version?: string; warnings: string[] }> {
  const { workflowService, options } = client;
  /**
   * Gives `fallback` if the call fails with this gRPC code, and undefined after any other failure.
   */
  const callOr = <T>(
    request: () => Promise<T>,
    code: number,
    fallback: T,
  ): Promise<T | undefined> =>
    client
      .withDeadline(Date.now() + CALL_TIMEOUT_MS, request)
      .catch((error) => (isGrpcServiceError(error) && error.code === code ? fallback : undefined));
  // Standard visibility, unlike advanced, rejects IN and != in a query.
  const query = "WorkflowType IN ('rollout') AND ExecutionStatus != 'ContinuedAsNew'";
  const list = { namespace: options.namespace, query, pageSize: 1 };
  const [info, canList] = await Promise.all([
    callOr<SystemInfo>(() => workflowService.getSystemInfo({}), UNIMPLEMENTED, {}),
    callOr(
      () => workflowService.listWorkflowExecutions(list).then(() => true),
      INVALID_ARGUMENT,
      false,
    ),
  ]);
  const warnings = info
    ? checkServerFeatures(info)
    : ['Temporal did not say which features it has.'];
  if (canList === false) {
    warnings.push(
      'Temporal lacks advanced visibility, so listing runs and their history will fail.',
    );
  }
  return { version: info?.serverVersion || undefined, warnings };
}
