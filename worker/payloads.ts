import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import { CODEC_FAILED, INTERNAL } from '../core/api/payloads.js';

const GZIP = 'binary/stayput-gzip';
/** Smaller payloads stay readable in the Temporal UI. This is the status of about 500 pods. */
const COMPRESS_ABOVE_BYTES = 100_000;
/** A payload may come from anyone, and must not inflate beyond the worker's memory. */
const MAX_INFLATED_BYTES = 64 * 1024 * 1024;

const encodingOf = ({ metadata }: Payload): string =>
  Buffer.from(metadata?.encoding ?? []).toString();

/** Compresses the large payloads that only workers read, which grow with the number of pods. */
export const compression: PayloadCodec = {
  encode: (payloads, context) =>
    Promise.all(
      payloads.map(async (payload) => {
        const { data, metadata } = payload;
        const internal = context?.type === 'activity' || metadata?.[INTERNAL] !== undefined;
        if (!internal || !data || data.length <= COMPRESS_ABOVE_BYTES) return payload;
        if (encodingOf(payload) !== 'json/plain') return payload;
        return { metadata: { encoding: Buffer.from(GZIP) }, data: await promisify(gzip)(data) };
      }),
    ),
  decode: (payloads) =>
    Promise.all(
      payloads.map(async (payload) => {
        if (encodingOf(payload) !== GZIP || !payload.data) return payload;
        const limit = { maxOutputLength: MAX_INFLATED_BYTES };
        const data = await promisify(gunzip)(payload.data, limit);
        return { metadata: { encoding: Buffer.from('json/plain') }, data };
      }),
    ),
};

/**
 * A codec that throws on one signal would fail every workflow task from then on. The workflow gets
 * a payload marked as undecodable instead, and ignores the signal or refuses the request.
 */
function withDecodeFallback(codec: PayloadCodec): PayloadCodec {
  const failed: Payload = { metadata: { encoding: Buffer.from(CODEC_FAILED) } };
  return {
    encode: (payloads, context) => codec.encode(payloads, context),
    async decode(payloads, context) {
      try {
        return await codec.decode(payloads, context);
      } catch {
        return payloads.map(() => failed);
      }
    },
  };
}

/** Adds what only a worker needs to a data converter. `first` sees payloads before any encoding. */
export function workerConverter(converter: DataConverter, ...first: PayloadCodec[]): DataConverter {
  const codecs = [...first, compression, ...(converter.payloadCodecs ?? [])];
  return { ...converter, payloadCodecs: codecs.map(withDecodeFallback) };
}
