export { disruption } from './disruption.js';
export { fleet } from './fleet/index.js';
export { follow } from './follow.js';
export { notify } from './notify.js';
export { ping } from './ping.js';
export { pin, unpin } from './pins.js';
export { inspect, plan, release, replace, rollout } from './rollout/index.js';
export { scale } from './scale.js';
export * from './signals.js';
