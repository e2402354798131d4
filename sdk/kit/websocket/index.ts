// `millrace/kit/websocket`: for apps that accept WebSocket clients.
export { allowedOriginsOption, pathOption, serveWebSockets } from './server.ts';
