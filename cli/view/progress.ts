import type { Report } from '../../client/report.js';
import type { GlobalFlags } from '../flags.js';
import { renderChanges } from './changes.js';
import { print, printError, printJson } from './output.js';
import { type ScreenSize, nextSteps, renderStatus } from './status.js';
import { isTerminal } from './text.js';

/** Shows a run as it goes. */
export interface Progress {
  update(report: Report): void;
  /** With no report, following was interrupted. */
  finish(report?: Report): void;
}

export async function showProgress({ output }: GlobalFlags): Promise<Progress> {
  if (output === 'json') return lineProgress((lines) => printError(...lines), printJson);
  if (!isTerminal()) return lineProgress(print, (report) => print(nextSteps(report)));
  const { default: logUpdate } = await import('log-update');
  const update = (report: Report): void => logUpdate(renderStatus(report, screenSize()).join('\n'));
  return {
    update,
    finish(report) {
      if (report) update(report);
      logUpdate.done();
    },
  };
}

/** Lines only, since several runs cannot redraw one screen. It leaves the JSON to the caller. */
export function showProgressAmongOthers({ output }: GlobalFlags): Progress {
  const write = output === 'json' ? (lines: string[]): void => printError(...lines) : print;
  return lineProgress(write, (report) => write(nextSteps(report)));
}

/** A line of JSON for each change. */
export function streamProgress(): Progress {
  return { update: (report) => printJson(report, { oneLine: true }), finish: () => {} };
}

function lineProgress(write: (lines: string[]) => void, end: (report: Report) => void): Progress {
  let last: Report | undefined;
  const update = (report: Report): void => {
    write(renderChanges(last, report));
    last = report;
  };
  return {
    update,
    finish(report) {
      if (!report) return;
      update(report);
      end(report);
    },
  };
}

/** The cursor needs a row of its own, and a frame taller than the screen cannot be redrawn. */
function screenSize(): ScreenSize {
  const { columns, rows } = process.stdout;
  return { columns: Math.max(20, columns || 80), rows: Math.max(3, (rows || 24) - 2) };
}
