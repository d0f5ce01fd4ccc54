import { Refusal } from '../../core/api/refusal.js';
import { plainText } from '../../core/api/text.js';
import { DEFAULT_INSTALLATION } from '../../core/guard/role.js';
import type { CertificateOptions } from '../../worker/install/chart-certificates.js';
import type { InstallOptions } from '../../worker/install/index.js';
import type { UninstallOptions } from '../../worker/install/uninstall.js';
import type { WorkerOptions } from '../../worker/run.js';
import type { ProxyOptions } from '../../worker/temporal-proxy.js';
import { EXIT } from '../exit.js';
import type { GlobalFlags } from '../flags.js';
import { checkNamespace } from '../input/target.js';
import { interruptibly, untilAborted } from '../interrupt.js';
import { print, printResult } from '../view/output.js';

type WorkerFlags = GlobalFlags & Partial<WorkerOptions> & Pick<WorkerOptions, 'watch' | 'guard'>;

type InstallFlags = GlobalFlags & InstallOptions;

/** It becomes a label's value, part of objects' names, and a string in CEL. */
const GUARD_NAME = /^[a-z0-9]+((-+|\.)[a-z0-9]+)*$/;

export async function worker(_words: string[], flags: WorkerFlags): Promise<number> {
  checkFlags(flags);
  if (flags.probeNamespace !== undefined) checkNamespace(flags.probeNamespace);
  const { runWorker } = await import('../../worker/run.js');
  const {
    allowExec = false,
    logLevel = 'info',
    guardName = DEFAULT_INSTALLATION,
    policyQueues = [],
  } = flags;
  const notifyUrl = httpUrl('--notify-url', flags.notifyUrl ?? process.env.STAYPUT_NOTIFY_URL);
  const uiUrl = httpUrl('--ui-url', flags.uiUrl ?? process.env.STAYPUT_UI_URL);
  await runWorker({ ...flags, notifyUrl, uiUrl, allowExec, logLevel, guardName, policyQueues });
  return EXIT.done;
}

export async function install(_words: string[], flags: InstallFlags): Promise<number> {
  checkFlags(flags);
  const installer = await import('../../worker/install/index.js');
  const done = await installer.install(flags);
  printResult(flags, { done }, () => done.map(plainText));
  return EXIT.done;
}

export async function uninstall(
  _words: string[],
  flags: GlobalFlags & UninstallOptions,
): Promise<number> {
  checkFlags(flags);
  const installer = await import('../../worker/install/uninstall.js');
  const done = await installer.uninstall(flags);
  printResult(flags, { done }, () => done.map(plainText));
  return EXIT.done;
}

export async function certificates(
  _words: string[],
  flags: GlobalFlags & CertificateOptions,
): Promise<number> {
  const { makeCertificates } = await import('../../worker/install/chart-certificates.js');
  const done = await makeCertificates(flags);
  printResult(flags, { done }, () => done.map(plainText));
  return EXIT.done;
}

async function temporalProxy(_words: string[], flags: ProxyOptions): Promise<number> {
  const { serveTemporalProxy } = await import('../../worker/temporal-proxy.js');
  await serveTemporalProxy(flags);
  print(['proxy ready']);
  await interruptibly(untilAborted, '');
  return EXIT.done;
}
export { temporalProxy as 'temporal-proxy' };

/** The refusal does not quote the URL, since it may hold a secret. */
function httpUrl(flag: string, text: string | undefined): string | undefined {
  const url = text?.trim();
  if (!url) return undefined;
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url;
  throw new Refusal(`${flag} must be an http or https URL.`);
}

function checkFlags({
  namespaces,
  guardName,
}: {
  namespaces?: string[];
  guardName?: string;
}): void {
  // An unset variable in `--namespaces "$LIST"` must not open up the whole cluster.
  if (namespaces?.length === 0) throw new Refusal('--namespaces names no namespace.');
  namespaces?.forEach(checkNamespace);
  if (guardName !== undefined && (guardName.length > 63 || !GUARD_NAME.test(guardName))) {
    throw new Refusal(
      `--guard-name takes up to 63 lower-case letters, digits, dashes and dots (got "${guardName}").`,
    );
  }
}
