export const newImage = { images: { app: 'cache:2' } };

export function templatePatch(template) {
  return { patch: { spec: { template } } };
}

export const newEnv = templatePatch({
  spec: { containers: [{ name: 'app', env: [{ name: 'MODE', value: 'new' }] }] },
});
