import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { Refusal } from '../core/api/refusal.js';
import { DEFAULT_TASK_QUEUE } from '../core/api/target.js';
import { causeOf } from './errors.js';

/** Whatever is left out comes from the environment, then from Temporal's configuration file. */
export interface ConnectOptions {
  profile?: string;
  address?: string;
  taskQueue?: string;
  /** The path of an ES module whose default export is a PayloadCodec. */
  codec?: string;
}

export interface Settings {
  connectionOptions: ClientConnectConfig['connectionOptions'] & { address: string };
  /** Temporal's namespace, not the workload's. */
  namespace: string;
  taskQueue: string;
  dataConverter: DataConverter;
}

/** The workflow bundle is built with this too, or a codec could not encrypt its failures' messages. */
export const FAILURE_CONVERTER = fileURLToPath(new URL('failure-converter.js', import.meta.url));

/** How to reach Temporal. The worker and the command share it, so that they always agree. */
export async function loadSettings(options: ConnectOptions = {}): Promise<Settings> {
  const { connectionOptions, namespace } = loadProfile(options.profile);
  const address = options.address || connectionOptions.address || 'localhost:7233';
  const codec = options.codec || process.env.STAYPUT_CODEC;
  return {
    connectionOptions: { ...connectionOptions, address },
    namespace: namespace || 'default',
    taskQueue: options.taskQueue || process.env.STAYPUT_TASK_QUEUE || DEFAULT_TASK_QUEUE,
    dataConverter: codec ? await dataConverterFor(codec) : {},
  };
}

function loadProfile(profile: string | undefined): ClientConnectConfig {
  try {
    return loadClientConnectConfig({ profile });
  } catch (error) {
    throw new Refusal(`Cannot read Temporal's settings: ${causeOf(error)}`);
  }
}

async function dataConverterFor(path: string): Promise<DataConverter> {
  let codec: Partial<PayloadCodec> | undefined;
  try {
    ({ default: codec } = await import(pathToFileURL(resolve(path)).href));
  } catch (error) {
    throw new Refusal(`Cannot load the codec ${path}: ${causeOf(error)}`);
  }
  if (typeof codec?.encode !== 'function' || typeof codec.decode !== 'function') {
    throw new Refusal(`The default export of ${path} must be an object with encode and decode.`);
  }
  return { payloadCodecs: [codec as PayloadCodec], failureConverterPath: FAILURE_CONVERTER };
}
