import { fileURLToPath } from 'node:url';
import type { BundleOptions } from '@temporalio/worker';

/** With a codec, workflows' failure messages must be encoded too, which takes a bundle of its own. */
export function bundlePath(encoded: boolean): string {
  return fileURLToPath(
    new URL(`../workflows${encoded ? '.encoded' : ''}.bundle.cjs`, import.meta.url),
  );
}

/** How workflow code is bundled. `locate` finds a module's file, given its path with no extension. */
export function bundleOptions(locate: (module: string) => string): BundleOptions {
  return {
    workflowsPath: locate('workflows/index'),
    payloadConverterPath: locate('workflows/payload-converter'),
    workflowInterceptorModules: ['workflows/early-events', 'workflows/replay-guard'].map(locate),
  };
}
