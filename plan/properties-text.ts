// Deployment properties as text.
import { parseLines } from 'dot-properties';
import { refuse } from './setting.ts';

const NEXT_PAIR =
  /[,\n](?=[ \t\r]*(?:(?:app|deployer|version|step|run|scheduler|spring\.cloud\.(?:dataflow|deployer|scheduler))\.[^\s=,]+|platformName)[ \t]*=)/;

/** SCDF's `k=v,k=v`. A comma or a line break splits only before another property, so values may hold them. */
export function parsePropertyList(text: string): Record<string, string> {
  const pairs = text
    .split(NEXT_PAIR)
    .filter((pair) => pair.trim() !== '')
    .map((pair, index) => {
      const equals = pair.indexOf('=');
      if (equals > 0) return [pair.slice(0, equals).trim(), pair.slice(equals + 1).trim()] as const;
      const remedy = 'Write properties as key=value,key=value, such as app.log.level=WARN.';
      refuse('invalid-properties', `Property ${index + 1} is not of the form key=value.`, remedy);
    });
  return Object.fromEntries(pairs);
}

/** Java would drop the backslash of `\d`, and make a line break of that in `C:\new`. */
function refuseLoneBackslash(text: string): void {
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    if (/^\s*[#!]/.test(line)) continue;
    if (!/\\(?!u[\dA-Fa-f]{4})[^tnrf\s:=#!'",]|[=\s][A-Z]:\\\w\w/.test(line.replaceAll('\\\\', '/')))
      continue;
    const message = `Line ${index + 1} has a backslash that a properties file would lose.`;
    refuse('invalid-properties', message, 'Write each backslash of a path or a pattern twice.');
  }
}

/** The text of a Java properties file. Spaces at the end of a line, which nobody can see, are dropped. */
export function parsePropertiesText(text: string): Record<string, string> {
  if (text.includes('\0')) {
    refuse('invalid-properties', 'The properties are not UTF-8 text.', 'Save the file as UTF-8.');
  }
  refuseLoneBackslash(text);
  const lines = parseLines(text.replace(/^\uFEFF/, '').replace(/(?<![\\ \t])[ \t]+$/gm, ''));
  return Object.fromEntries(
    lines.filter((line) => Array.isArray(line)).map(([key = '', value = '']) => [key, value]),
  );
}
