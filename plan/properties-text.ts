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

/** The text of a Java properties file. Spaces at the end of a line, which nobody can see, are dropped. */
export function parsePropertiesText(text: string): Record<string, string> {
  if (text.includes('\0')) {
    refuse('invalid-properties', 'The properties are not UTF-8 text.', 'Save the file as UTF-8.');
  }
  const lines = parseLines(text.replace(/^\uFEFF/, '').replace(/(?<![\\ \t])[ \t]+$/gm, ''));
  return Object.fromEntries(
    lines.filter((line) => Array.isArray(line)).map(([key = '', value = '']) => [key, value]),
  );
}
