// How the harness drives a source or a sink, whoever made it. The stage connects to the harness, and answers
// each line of tab-separated words with one line.
import { connect } from 'node:net';
import { createInterface } from 'node:readline';

export type Commands = Record<string, (...words: string[]) => string | void | Promise<string | void>>;

/** The machine's monotonic clock, which all processes share. */
export const micros = () => Number(process.hrtime.bigint() / 1000n);

export async function obey(port: number, commands: Commands, signal?: AbortSignal): Promise<void> {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true });
  for await (const line of createInterface({ input: socket, signal })) {
    const [name = '', ...words] = line.split('\t');
    socket.write(`${(await commands[name]!(...words)) ?? 'done'}\n`);
  }
  socket.destroy();
}
