export interface Release {
  url: string;
  checksumsUrl: string;
  /** The program's path inside the archive. Absent when the download is the program. */
  member?: string;
}

/** How to recognise a program on the PATH, and where to get it if it is not there. */
export interface Source {
  /** The program's file name, if it differs from the name that it is asked for by. */
  file?: string;
  versionArgs: string[];
  /** Whether a copy on PATH will do, given what it prints for `versionArgs`. */
  isSuitable: (output: string) => boolean;
  conda: string;
  release: Release;
}

/** As the names of Go's release archives spell them. */
export const os = process.platform;
export const arch = process.arch === 'x64' ? 'amd64' : process.arch;

export function atLeast(pattern: RegExp, least: string): (output: string) => boolean {
  return (output) =>
    (pattern.exec(output)?.[1] ?? '0').localeCompare(least, 'en', { numeric: true }) >= 0;
}
