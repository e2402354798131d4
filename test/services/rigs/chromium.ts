// Debian's Chromium, driven through Playwright.
import { chromium, type Browser } from 'playwright-core';
import { apt } from './install.ts';
import { run } from './process.ts';

export async function startChromium(): Promise<Browser> {
  await apt(['chromium', 'fonts-liberation']);
  const executablePath = (await run('sh', ['-c', 'command -v chromium'])).trim();
  // Playwright's own flags already keep it off the network.
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
