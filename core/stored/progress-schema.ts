import * as z from 'zod';
import type { Progress } from '../api/progress.js';
import { isAmount, isStep } from '../api/steps.js';
import { mapOf } from './stored-json.js';

const amount = z.union([z.number(), z.string()]);
const flag = z.boolean().optional();

export const progressSchema: z.ZodType<Progress> = z.object({
  revision: z.int().min(0),
  template: z.string().optional(),
  steps: z.array(amount.refine(isStep)).optional(),
  index: z.int().min(0),
  advancedTo: z.array(amount.refine(isAmount)),
  extraStep: z.enum(['moving', 'waiting']).optional(),
  catchingUp: flag,
  timerEnds: z.number().optional(),
  paused: flag,
  stall: z.object({ why: z.string(), external: flag, mayPass: flag }).optional(),
  retriedAt: z.number().optional(),
  abort: z.string().optional(),
  cancelled: flag,
  superseded: flag,
  handOverApproved: flag,
  beforeRolloutPassed: flag,
  grows: mapOf(z.string()).optional(),
  signalIds: z.array(z.string()),
});
