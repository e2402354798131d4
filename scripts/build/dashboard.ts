import { build } from 'vite';

export async function buildDashboard(): Promise<void> {
  await build({
    configFile: false,
    root: 'dashboard',
    base: './',
    logLevel: 'warn',
    build: {
      outDir: '../dist/dashboard',
      emptyOutDir: true,
      reportCompressedSize: false,
      modulePreload: { polyfill: false },
      assetsInlineLimit: 0,
      license: { fileName: 'licenses.md' },
      // The libraries' "use client" means nothing without server components.
      rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
    },
  });
}
