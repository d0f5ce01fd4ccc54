import { patched, setHandler, workflowInfo } from '@temporalio/workflow';
import { UNREADABLE_BECAUSE, isUnreadable } from './payload-converter.js';
import { advanceSignal } from './signals.js';

/**
 * Handles `advance`, and ignores one that cannot be decoded. The history records that with a patch
 * marker, since a worker that replays it may have the codec that this one lacks.
 */
export function onAdvance(handle: (payload: unknown) => void, ignore: (why: string) => void): void {
  let count = 0;
  setHandler(advanceSignal, (payload) => {
    const marker = `unreadable-advance-${++count}`;
    const mayBeMarked = isUnreadable(payload) || workflowInfo().unsafe.isReplaying;
    if (mayBeMarked && patched(marker)) ignore(`its payload ${UNREADABLE_BECAUSE}`);
    else handle(payload);
  });
}
