// Passes messages on, and keeps each key's last id in its state, so that lost state shows as an altered payload.
import { existsSync } from 'node:fs';
import { defineProcessor, z } from 'millrace';

export default defineProcessor({
  name: 'relay',
  description: 'Marks each message with whether it has seen the one before it.',
  stateful: true,
  options: z.object({
    ackEarly: z.boolean().default(false).describe('The fault that the run must find.'),
    gate: z.string().optional().describe('What was acknowledged early is not sent while this file exists.'),
  }),
  create({ ackEarly, gate }, { state, every }) {
    const relay = (message) => {
      const payload = message.json();
      const last = state.get(payload.key) ?? -1;
      if (payload.id > last) state.set(payload.key, payload.id);
      return { payload: { ...payload, follows: payload.previous <= last } };
    };
    if (!ackEarly) return relay;

    // Returning nothing acknowledges the input, while its output is only in memory.
    const held = [];
    every(50, () => (existsSync(gate) ? [] : held.splice(0)));
    return (message) => void held.push({ ...relay(message), key: message.key });
  },
});
