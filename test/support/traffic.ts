import { Agent, request } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';

/** Gives the answer's status, or undefined if the connection failed. */
export function post(url: string, body: string, agent: Agent, contentType = 'text/plain') {
  return new Promise<number | undefined>((resolve) => {
    request(url, { method: 'POST', agent, headers: { 'content-type': contentType } }, (response) =>
      response.resume().on('close', () => resolve(response.statusCode)),
    )
      .on('error', () => resolve(undefined))
      .end(body);
  });
}

/** Posts every body until it is answered with 202, as a careful sender does. Gives up at the deadline. */
export function postAll(url: string, bodies: string[], { senders = 64, deadlineMs = 170_000 } = {}) {
  const agent = new Agent({ keepAlive: true });
  const deadline = Date.now() + deadlineMs;

  let accepted = 0;
  const waiting = bodies.values();
  const send = async () => {
    for (const body of waiting) {
      while ((await post(url, body, agent)) !== 202) {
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
