import { fileURLToPath } from 'node:url';

export const CHART = fileURLToPath(new URL('../../../chart', import.meta.url));
