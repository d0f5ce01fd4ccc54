import { type Source, arch, atLeast, os } from '../programs/source.js';

const RELEASE = 'https://github.com/temporalio/cli/releases/download/v1.7.0';

/** Temporal's CLI, which contains the development server. */
export const TEMPORAL: Source = {
  versionArgs: ['--version'],
  isSuitable: atLeast(/Server ([\d.]+)/, '1.29.0'),
  conda: 'temporalio-cli=1.7.0',
  release: {
    url: `${RELEASE}/temporal_cli_1.7.0_${os}_${arch}.tar.gz`,
    checksumsUrl: `${RELEASE}/checksums.txt`,
    member: 'temporal',
  },
};
