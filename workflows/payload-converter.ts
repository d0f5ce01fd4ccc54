import { type PayloadConverter, defaultPayloadConverter } from '@temporalio/workflow';
import { INTERNAL } from '../core/api/payload-markers.js';

/** Stands in for a payload that cannot be decoded, where throwing would fail every workflow task. */
const UNREADABLE = { unreadablePayload: true };

export const UNREADABLE_BECAUSE =
  'cannot be decoded. It may have been encoded with a codec or a key that the worker lacks';

export function isUnreadable(value: unknown): boolean {
  return (value as Partial<typeof UNREADABLE> | null | undefined)?.unreadablePayload === true;
}

/** The default converter, except that it never throws on what a client has sent. */
export const payloadConverter: PayloadConverter = {
  toPayload(value) {
    const payload = defaultPayloadConverter.toPayload(value);
    const carriedOver = typeof value === 'object' && value !== null && 'savedBy' in value;
    if (!carriedOver) return payload;
    return { ...payload, metadata: { ...payload.metadata, [INTERNAL]: new Uint8Array([49]) } };
  },
  fromPayload<T>(payload: Parameters<PayloadConverter['fromPayload']>[0]): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return { ...UNREADABLE } as T;
    }
  },
};
