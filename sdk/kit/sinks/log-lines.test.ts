import { expect, test } from 'vitest';
import { Message } from '../../../core/message.ts';
import { messagePrinter } from '../expressions/index.ts';
import { oneLine, payloadLines } from './index.ts';

test('any byte at any place is shown as the expression `payload` shows it', () => {
  const record = Buffer.alloc(7 * 7 * 256, 'a');
  const messages = Array.from({ length: 7 * 256 }, (_, at) => {
    record[7 * at + (at % 7)] = Math.floor(at / 7);
    return new Message(record, undefined, undefined, 7 * at, 7 * at + 7);
  });
  messages.push(
    ...['', 'ok', 'Tromsø', 'a\u009bb'].flatMap((text) => [
      new Message(text),
      new Message(Buffer.from(text)),
    ]),
    new Message(Buffer.from('山田', 'utf16le'), { contentType: 'text/plain;charset=utf-16le' }),
  );
  const print = messagePrinter('payload');
  expect(payloadLines('é: ', messages).toString()).toBe(
    messages.map((message) => `é: ${oneLine(print(message))}\n`).join(''),
  );
});
