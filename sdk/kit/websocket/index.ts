// `millrace/kit/websocket`: for apps that accept WebSocket clients.
export { allowedOriginsOption } from '../listening/origins.ts';
export { pathOption, serveWebSockets } from './server.ts';
