import { pinPods, unpinPods } from './commands.js';

export const pinActivities = { pinPods, unpinPods };
