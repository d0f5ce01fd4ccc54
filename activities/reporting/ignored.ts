import { ApplicationFailure } from '@temporalio/activity';
import { IGNORED } from '../../core/api/contract.js';
import type { Runtime } from '../runtime.js';

/** Always fails. The Temporal UI draws every Update green, so an ignored one gets this red row too. */
export function ignored(_: Runtime, message: string): Promise<never> {
  return Promise.reject(ApplicationFailure.nonRetryable(message, IGNORED));
}
