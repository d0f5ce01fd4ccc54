import { Published, folder, rollOutEdits } from '../cli/published.js';
import { test } from '../../harness/index.js';

test.skipIf(!folder)(
  'published manifests roll out with every GPU taken',
  async ({ cluster, skip }) => {
    const manifests = Published.all().filter(({ needsGpu }) => needsGpu);
    skip(manifests.length === 0, `No manifest in ${folder} asks for a GPU.`);
    for (const [index, published] of manifests.entries()) {
      await cluster.addNode({ name: `gpu-${index}`, capacity: { 'nvidia.com/gpu': '1' } });
      await rollOutEdits(cluster, published);
    }
  },
);
