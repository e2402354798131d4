import { readFile } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import type { Client, ServerHostKeyAlgorithm, SFTPWrapper } from 'ssh2';
import * as z from 'zod';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import { UnavailableError } from '../../core/errors.ts';
import { option } from '../../core/option.ts';
import { invalidOption } from '../../core/invalid-option.ts';
import { hostKeyCheck } from './known-hosts.ts';
import { type Call, type Done, statusOf } from './requests.ts';

/** The options that `SftpServer` reads. Spread them into an app's own. */
export const sftpOptions = {
  host: z.string().default('localhost').describe("The server's host."),
  port: option.port().default(22).describe("The server's port."),
  username: z.string().min(1).describe('The user to log in as.'),
  password: option.secret().optional().describe("The user's password."),
  privateKey: option.secret().optional().describe('A private key, as the path of its file or as its text.'),
  passPhrase: option.secret().optional().describe('Unlocks the private key.'),
  hostKey: z
    .array(z.string())
    .min(1)
    .optional()
    .describe("The server's fingerprint, `SHA256:…`, or its public key. Several may be listed."),
  knownHosts: z
    .string()
    .optional()
    .describe(
      "The file that lists the server's key, if --host-key is not given. By default `~/.ssh/known_hosts`.",
    ),
  allowUnknownKeys: z
    .boolean()
    .default(false)
    .describe('Trust a server that has no key on record. Anyone on the network path could then pose as it.'),
};

type SftpOptions = z.output<z.ZodObject<typeof sftpOptions>>;

async function privateKeyOf({ privateKey, passPhrase }: SftpOptions): Promise<string | undefined> {
  if (!privateKey) return undefined;
  const { default: ssh2 } = await import('ssh2');
  const isText = /PRIVATE KEY|^PuTTY-/.test(privateKey);
  const key = isText
    ? privateKey.replaceAll('\\n', '\n')
    : await readFile(privateKey.replace(/^file:(\/\/)?/, ''), 'utf8').catch(() => '');
  const parsed = key
    ? ssh2.utils.parseKey(key, passPhrase)
    : new Error('there is no such file, or it may not be read');
  if (!(parsed instanceof Error)) return key;
  return invalidOption(
    `Cannot read --private-key: ${parsed.message}.`,
    'Give an OpenSSH or PEM private key, and --pass-phrase if it is locked.',
  );
}

/** Requests that are made together then share one system call, which is the larger part of what each costs. */
function corkBriefly(socket: Socket): void {
  if (socket.writableCorked) return;
  socket.cork();
  process.nextTick(() => socket.uncork());
}

function callOn(socket: Socket, sftp: SFTPWrapper, lost: (cause: unknown) => Error): Call {
  return <T>(request: (sftp: SFTPWrapper, done: Done<T>) => void) =>
    new Promise<T>((resolve, reject) => {
      corkBriefly(socket);
      request(sftp, (error, value) => {
        if (!error) return resolve(value as T);
        if (statusOf(error) !== undefined) return reject(error);
        socket.destroy();
        reject(lost(error));
      });
    });
}

/**
 * Holds one SFTP session, which it opens when it is first needed and again after it is lost.
 *
 * @example
 * ```ts
 * import { defineSink, z } from 'millrace';
 * import { sftpOptions, SftpServer } from 'millrace/connectors/sftp';
 *
 * export default defineSink({
 *   name: 'sftp-delete',
 *   description: 'Deletes the remote file that each message names.',
 *   options: z.object(sftpOptions),
 *   create(options, { onClose }) {
 *     const server = new SftpServer(options);
 *     onClose(() => server.close());
 *     return async (messages) => {
 *       const call = await server.session();
 *       for (const message of messages) await call((sftp, done) => sftp.unlink(message.text(), done));
 *     };
 *   },
 * });
 * ```
 */
export class SftpServer {
  readonly url: string;
  readonly #options: SftpOptions;
  #current: { client?: Client; call: Promise<Call> } | undefined;

  constructor(options: SftpOptions) {
    this.#options = options;
    this.url = `sftp://${options.host}:${options.port}`;
  }

  /** A file handle is valid only in the session that opened it, so use one `Call` for all requests about a file. */
  session(): Promise<Call> {
    if (this.#current) return this.#current.call;
    const forget = () => {
      if (this.#current === current) this.#current = undefined;
    };
    const current: { client?: Client; call: Promise<Call> } = {
      call: this.#connect((client) => (current.client = client), forget),
    };
    current.call.catch(forget);
    return (this.#current = current).call;
  }

  close(): void {
    this.#current?.client?.end().destroy();
  }

  async #connect(onClient: (client: Client) => void, onLost: () => void): Promise<Call> {
    const { default: ssh2 } = await import('ssh2');
    const { host, port, username, password, passPhrase } = this.#options;
    const [privateKey, check] = await Promise.all([privateKeyOf(this.#options), hostKeyCheck(this.#options)]);
    const client = new ssh2.Client();
    onClient(client);
    const lost = (cause: unknown) => new UnavailableError(`Cannot use ${this.url}: ${describeError(cause)}`);
    let keyError: Error | undefined;
    const explain = (error: Error & { level?: string }) => {
      if (error.level !== 'client-authentication') return keyError ?? lost(error);
      return new DiagnosticError({
        code: 'sftp-refused',
        message: `${this.url} refused the user "${username}".`,
        remedy: 'Check --username, and --password or --private-key.',
      });
    };
    const preferred = check.algorithms as ServerHostKeyAlgorithm[];

    return new Promise((resolve, reject) => {
      const socket = connect({ host, port, noDelay: true });
      const fail = (error: Error) => {
        onLost();
        reject(explain(error));
        socket.destroy();
      };
      const closed = () => fail(new Error('The server closed the connection'));
      client.on('error', fail).on('close', closed);
      client.on('keyboard-interactive', (_name, _instructions, _language, prompts, answer) =>
        answer(prompts.map(() => password ?? '')),
      );
      client.on('ready', () =>
        client.sftp((error, sftp) => {
          if (error) return fail(error);
          sftp.on('error', fail).on('close', closed);
          resolve(callOn(socket, sftp, lost));
        }),
      );
      client.connect({
        sock: socket,
        username,
        password,
        tryKeyboard: password !== undefined,
        privateKey,
        passphrase: passPhrase,
        hostVerifier: (key: Buffer) => !(keyError = check.errorFor(key)),
        algorithms:
          preferred.length > 0
            ? { serverHostKey: { remove: preferred, prepend: preferred, append: [] } }
            : undefined,
        keepaliveInterval: 10_000,
      });
    });
  }
}
