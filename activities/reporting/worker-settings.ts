import { getClient } from '@temporalio/activity';
import { isGrpcServiceError } from '@temporalio/client';
import { SEARCH_ATTRIBUTES, type SearchAttribute } from '../../core/api/temporal-names.js';
import type { Runtime } from '../runtime.js';

/** What a workflow has to know of its worker, and cannot find out by itself. */
export interface WorkerSettings {
  /** Stayput's search attributes that are registered in Temporal's namespace. */
  searchAttributes: SearchAttribute[];
  notifies: boolean;
}

const ASK_AGAIN_MS = 30_000;
const TIMEOUT_MS = 2000;
const INVALID_ARGUMENT = 3;

let registered: SearchAttribute[] = [];
let asking: { at: number; done: Promise<void> } | undefined;

export async function workerSettings({ policy }: Runtime): Promise<WorkerSettings> {
  if (!asking || Date.now() - asking.at > ASK_AGAIN_MS) asking = { at: Date.now(), done: ask() };
  await asking.done;
  return { searchAttributes: registered, notifies: policy.notifyUrl !== undefined };
}

async function ask(): Promise<void> {
  const answers = await Promise.all(SEARCH_ATTRIBUTES.map(isRegistered));
  registered = SEARCH_ATTRIBUTES.filter((_, index) => answers[index]);
}

/** Tries a search, since Temporal Cloud lets no worker list the search attributes. */
async function isRegistered(name: SearchAttribute): Promise<boolean> {
  const client = getClient();
  const request = { namespace: client.options.namespace, query: `${name} = 'none'`, pageSize: 1 };
  try {
    await client.withDeadline(Date.now() + TIMEOUT_MS, () =>
      client.workflowService.listWorkflowExecutions(request),
    );
    return true;
  } catch (error) {
    const isUnknown = isGrpcServiceError(error) && error.code === INVALID_ARGUMENT;
    return !isUnknown && registered.includes(name);
  }
}
