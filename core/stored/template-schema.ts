import * as z from 'zod';
import type { Resources, Template } from '../objects/objects.js';
import { mapOf } from './stored-json.js';

const text = z.string().optional();
const texts = mapOf(z.string()).optional();
const listOf = (shape: z.ZodRawShape): z.ZodType => z.array(z.object(shape)).optional();
const part = (shape: z.ZodRawShape): z.ZodType => z.object(shape).optional();

export const resourcesSchema: z.ZodType<Resources> = z.object({ requests: texts, limits: texts });

const references = {
  fieldRef: part({ fieldPath: text }),
  resourceFieldRef: part({ containerName: text, resource: text }),
};

const container = {
  name: z.string(),
  image: text,
  resources: resourcesSchema.optional(),
  env: listOf({ name: z.string(), valueFrom: part(references) }),
  envFrom: listOf({}),
  ports: listOf({}),
  resizePolicy: listOf({}),
  volumeMounts: listOf({ name: z.string() }),
};

const downwardAPI = part({ items: listOf(references) });

/** The parts of a stored template that Stayput looks into. The API server checks the rest. */
export const templateSchema = z.object({
  metadata: part({ labels: texts, annotations: texts }),
  spec: z.object({
    containers: z.array(z.object(container)).min(1),
    initContainers: listOf(container),
    tolerations: listOf({}),
    readinessGates: listOf({}),
    volumes: listOf({
      name: z.string(),
      downwardAPI,
      projected: part({ sources: listOf({ downwardAPI }) }),
    }),
  }),
}) as unknown as z.ZodType<Template>;
