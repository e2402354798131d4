import { Agent, request } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';

/** Posts every body until it is answered with 202, as a careful sender does. Gives up at the deadline. */
export function postAll(url: string, bodies: string[], { senders = 64, deadlineMs = 170_000 } = {}) {
  const agent = new Agent({ keepAlive: true });
  const deadline = Date.now() + deadlineMs;
  const post = (body: string) =>
    new Promise<number | undefined>((resolve) => {
      request(url, { method: 'POST', agent, headers: { 'content-type': 'text/plain' } }, (response) =>
        response.resume().on('close', () => resolve(response.statusCode)),
      )
        .on('error', () => resolve(undefined))
        .end(body);
    });

  let accepted = 0;
  const waiting = bodies.values();
  const send = async () => {
    for (const body of waiting) {
      while ((await post(body)) !== 202) {
        if (Date.now() > deadline)
          throw new Error(`Only ${accepted} of ${bodies.length} were accepted in time.`);
        await delay(50);
      }
      accepted++;
    }
  };
  const done = Promise.all(Array.from({ length: senders }, send)).finally(() => agent.destroy());
  return { done, accepted: () => accepted };
}
