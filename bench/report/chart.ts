import { type Row, shareOfTarget } from '../harness/rows.ts';

const [WIDTH, LINE, TOP, TARGET_X, DOUBLING] = [1000, 18, 48, 800, 48];
const DOUBLINGS = [-3, -2, -1, 0, 1, 2, 3];
const LABELS_END = TARGET_X - 3 * DOUBLING - 12;

const escaped = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const text = (x: number, y: number, anchor: string, content: string) =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${escaped(content)}</text>`;

/** A bar for each row that has a target: to the right where it is beaten, on a logarithmic scale. */
export function chartOf(rows: Row[]): string {
  const judged = rows.filter((row) => shareOfTarget(row) !== undefined);
  const height = TOP + LINE * judged.length + 8;
  const grid = DOUBLINGS.flatMap((step) => {
    const x = TARGET_X + step * DOUBLING;
    const label = step === 0 ? 'target' : step > 0 ? `${2 ** step}x` : `1/${2 ** -step}`;
    return [
      `<path d="M${x} ${TOP - 4}V${height - 8}" stroke="${step === 0 ? '#24292f' : '#d8dee4'}"/>`,
      text(x, TOP - 10, 'middle', label),
    ];
  });
  const bars = judged.flatMap((row, index) => {
    const y = TOP + LINE * index;
    const reach = Math.round(DOUBLING * Math.max(-3, Math.min(3, Math.log2(shareOfTarget(row)!))));
    return [
      text(LABELS_END, y + 12, 'end', `${row.scenario} (${row.broker}): ${row.metric}`),
      `<rect x="${TARGET_X + Math.min(0, reach)}" y="${y + 2}" width="${Math.max(2, Math.abs(reach))}" height="${LINE - 5}" fill="${row.met ? '#0969da' : '#d4760a'}"/>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="11" fill="#24292f">`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    text(TARGET_X, 16, 'middle', 'Short of the target, or better than it'),
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}
