import { type PayloadConverter, defaultPayloadConverter, workflowInfo } from '@temporalio/workflow';
import { CODEC_FAILED, INTERNAL, UNREADABLE } from '../core/api/payloads.js';
import { isUsersHook } from '../core/api/release.js';

export { isUnreadable } from '../core/api/payloads.js';

export const UNREADABLE_BECAUSE =
  'cannot be decoded. It may have been encoded with a codec or a key that the worker lacks';

type Decoding = Parameters<PayloadConverter['fromPayload']>;

/** The default converter, except that it never throws on what a client or a user's hook has sent. */
export const payloadConverter: PayloadConverter = {
  toPayload(value) {
    const payload = defaultPayloadConverter.toPayload(value);
    const carriedOver = typeof value === 'object' && value !== null && 'savedBy' in value;
    if (!carriedOver) return payload;
    return { ...payload, metadata: { ...payload.metadata, [INTERNAL]: new Uint8Array([49]) } };
  },
  fromPayload<T>(payload: Decoding[0], context?: Decoding[1]): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      // This fails only the workflow task, which a worker with a working codec then takes.
      if (isOwnResult(payload, context)) {
        throw new Error("This worker's codec cannot decode a result.");
      }
      return { ...UNREADABLE } as T;
    }
  },
};

/** A fleet's member on another cluster may have another codec, so only a codec's error counts there. */
function isOwnResult({ metadata }: Decoding[0], context: Decoding[1]): boolean {
  if (context?.type === 'activity') return !isUsersHook(context.activityId ?? '');
  const codecFailed = String.fromCharCode(...(metadata?.encoding ?? [])) === CODEC_FAILED;
  return (
    codecFailed && context?.type === 'workflow' && context.workflowId !== workflowInfo().workflowId
  );
}
