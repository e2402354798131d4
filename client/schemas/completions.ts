import * as z from 'zod';

export const completions = z.object({
  proposals: z.array(
    z.object({ text: z.string().describe('The whole text, completed.'), explanation: z.string() }),
  ),
});
export type Completions = z.infer<typeof completions>;
