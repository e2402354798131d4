// Passes messages on, and keeps each key's last id in its state, so that lost state shows as an altered payload.
import { defineProcessor, z } from 'millrace';

export default defineProcessor({
  name: 'relay',
  description: 'Marks each message with whether it has seen the one before it.',
  stateful: true,
  options: z.object({
    ackEarly: z.boolean().default(false).describe('The fault that the run must find.'),
  }),
  create({ ackEarly }, { state, every }) {
    const relay = (message) => {
      const payload = message.json();
      const last = state.get(payload.key) ?? -1;
      if (payload.id > last) state.set(payload.key, payload.id);
      return { payload: { ...payload, follows: payload.previous <= last } };
    };
    if (!ackEarly) return relay;

    // Returning nothing acknowledges the input, while its output is only in memory, for one to two turns.
    let [older, newer] = [[], []];
    every(500, () => {
      const due = older;
      [older, newer] = [newer, []];
      return due;
    });
    return (message) => void newer.push({ ...relay(message), key: message.key });
  },
});
