// The layers of kafkajs beneath its producer and consumer, which it ships without types.

declare module 'kafkajs/src/network/connection.js' {
  interface QueuedRequest {
    entry: {
      correlationId: number;
      resolve(response: { payload: Buffer }): void;
      reject(error: Error): void;
    };
    expectResponse: boolean;
    sendRequest(): void;
  }
  export default class Connection {
    constructor(options: object);
    requestQueue: {
      pending: unknown[];
      push(request: QueuedRequest): void;
      maybeThrottle(ms: number | undefined): void;
      scheduleCheckPendingRequests(): void;
      destroy(): void;
    };
    chunks: Buffer[];
    processData(bytes: Buffer): void;
    connect(): Promise<unknown>;
    authenticate(): Promise<void>;
    isConnected(): boolean;
    nextCorrelationId(): number;
    rejectRequests(error: Error): void;
    setVersions(versions: object): void;
    setSupportAuthenticationProtocol(supported: boolean): void;
  }
}

declare module 'kafkajs/src/protocol/requests/index.js' {
  interface Call {
    request: { apiKey: number; apiVersion: number; encode(): Promise<{ buffer: Buffer }> };
    response: { decode(payload: Buffer): Promise<unknown> };
  }
  interface Definition {
    protocol(choice: { version: number }): (fields: unknown) => Call;
  }
  const protocol: { requests: Record<string, Definition> };
  export default protocol;
}

declare module 'kafkajs/src/protocol/error.js' {
  const errors: {
    errorCodes: { code: number; type: string; retriable: boolean; message: string }[];
  };
  export default errors;
}

declare module 'kafkajs/src/protocol/encoder.js' {
  export default class Encoder {
    readonly buffer: Buffer;
    writeInt16(value: number): this;
    writeInt32(value: number): this;
    writeString(value: string | null): this;
  }
}

declare module 'kafkajs/src/protocol/decoder.js' {
  export default class Decoder {
    constructor(buffer: Buffer);
    readInt16(): number;
    readInt32(): number;
    readInt64(): bigint;
    readString(): string;
    readBytes(): Buffer | null;
    readArray<T>(read: () => T): T[];
  }
}

declare module 'kafkajs/src/consumer/assignerProtocol.js' {
  const protocol: typeof import('kafkajs').AssignerProtocol;
  export default protocol;
}

declare module 'kafkajs/src/producer/partitioners/default/murmur2.js' {
  export default function murmur2(key: string | Buffer): number;
}
