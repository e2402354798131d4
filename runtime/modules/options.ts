import type * as z from 'zod';
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { RawOptions } from '../../plan/manifest.ts';
import { resolveOptions } from '../../plan/options/resolve.ts';
import { checkRules } from '../../plan/options/rules.ts';
import { type Declared, manifestOf } from './manifest.ts';

/** Applies the app's own schema, which adds defaults and knows refinements that its manifest cannot hold. */
export function checkOptions(app: Declared, values: Record<string, unknown>): Record<string, unknown> {
  const parsed = app.options?.safeParse(values);
  if (!parsed) return {};
  if (!parsed.error) {
    checkRules(manifestOf(app), parsed.data);
    return parsed.data;
  }
  const describe = ({ path, message }: z.core.$ZodIssue) =>
    path.length > 0 ? `--${path.join('.')}: ${message}` : message;
  throw new DiagnosticError({
    code: 'invalid-option',
    subject: `${app.type} "${app.name}"`,
    message: `${parsed.error.issues.map(describe).join('; ').replace(/\.$/, '')}.`,
    remedy: `See its options under Apps in the dashboard, or with: millrace app info ${app.name} --type ${app.type}`,
  });
}

/** From options as users wrote them to the values that `create` receives. */
export function parseOptions(app: Declared, raw: RawOptions, env = process.env): Record<string, unknown> {
  return checkOptions(app, resolveOptions(manifestOf(app), raw, env));
}
