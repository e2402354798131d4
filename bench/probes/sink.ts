import { defineSink, z } from '../../runtime/index.ts';
import { obey } from './control.ts';
import { createTally } from './tally.ts';

export default defineSink({
  name: 'bench-sink',
  description: 'Counts and checksums messages for the benchmark.',
  options: z.object({ control: z.number() }),
  create({ control }, { onStart }) {
    const { add, commands } = createTally();
    onStart(() => void obey(control, commands));
    return add;
  },
});
