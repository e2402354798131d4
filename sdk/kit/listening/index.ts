// `millrace/kit/listening`: for apps that accept connections.
export { type FrameServerSettings, KEEP_ALIVE, serveFrames } from './frame-server.ts';
export { Inbox } from './inbox.ts';
export { cannotListen, listenOnStart } from './listen.ts';
export { allowedOriginsOption, originFilter } from './origins.ts';
