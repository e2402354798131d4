import { defineProcessor } from 'millrace';
import { meet, mishapOptions } from './mishap.mjs';

export default defineProcessor({
  name: 'fragile',
  description: 'Sends the id of each message, and has a mishap with one.',
  options: mishapOptions,
  create: (options) => (message) => meet(message, options),
});
