/** The encoding of the placeholder for a payload on which the worker's codec threw. */
export const CODEC_FAILED = 'stayput/codec-failed';

/** In a payload's metadata: no client reads it, so the worker may compress it. */
export const INTERNAL = 'stayput-internal';
