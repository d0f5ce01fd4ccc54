/* The package's `stayput/workflows`. A worker loads index.ts, whose every function is a workflow. */
export * from './helper.js';
export * from './index.js';
