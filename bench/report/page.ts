import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, release, totalmem, type } from 'node:os';
import { basename } from 'node:path';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import type { Row } from '../harness/rows.ts';
import { chartOf } from './chart.ts';
import { isHeadline, withoutReplaced } from './headline.ts';
import { cellsOf, HEADINGS } from './text.ts';

const SPEED = 'messages/s';
const COST = 'CPU s per million';
const MARKED = /(<!-- results -->\n)[^]*(<!-- \/results -->)/;

const COST_HEADINGS = ['CPU', "Broker's part", "Peer's CPU", "Broker's part of the peer's"];

interface Measured extends Row {
  version: string;
}

/** A line of the CSV file. */
interface Listed extends Measured {
  costs: (string | number | null | undefined)[];
}

/** Of rows that were measured more than once, the latest counts, in the place of the first. */
const latest = <Each extends Row>(rows: Each[]) => [
  ...new Map(rows.map((row) => [`${row.scenario}\n${row.broker}\n${row.metric}`, row])).values(),
];

function readRows(file: string): Measured[] {
  const rows = readFileSync(file, 'utf8')
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line) as Measured);
  if (rows.length === 0) throw new Error(`${file} holds no results. Make some with --out or --json.`);
  return latest(rows);
}

/** The CPU cost that goes with a row of throughput: Millrace's and the peer's, each with the broker's part. */
function costsOf({ scenario, broker, metric }: Row, rows: Row[]) {
  const find = (what: string) =>
    rows.find(
      (row) =>
        row.scenario === scenario && row.broker === broker && row.metric === metric.replace(SPEED, what),
    );
  if (!metric.startsWith(SPEED)) return ['', '', '', ''];
  const [all, ofBroker] = [find(COST), find(`broker's ${COST}`)];
  return [all?.millrace, ofBroker?.millrace, all?.peer, ofBroker?.peer];
}

function readTable(file: string): Listed[] {
  if (!existsSync(file)) return [];
  const numberOf = (cell?: string) => (cell ? Number(cell) : null);
  return parse(readFileSync(file), { from: 2 }).map(
    ([scenario, broker, metric, millrace, peer, ratio, target, met, version, ...costs]) => ({
      scenario: scenario!,
      broker: broker!,
      metric: metric!,
      millrace: Number(millrace),
      peer: numberOf(peer),
      ratio: numberOf(ratio),
      target: target || null,
      met: met ? met === 'yes' : null,
      version: version!,
      costs,
    }),
  );
}

function table(rows: Listed[]): string {
  return stringify([
    [...HEADINGS, 'Version', ...COST_HEADINGS],
    ...rows.map((row) => [...cellsOf(row, (value) => String(value ?? '')), row.version, ...row.costs]),
  ]);
}

function headlineTable(rows: Row[]): string[] {
  const cells = rows.filter(isHeadline).map((row) => cellsOf(row));
  if (cells.length === 0) return [];
  return [
    [HEADINGS, HEADINGS.map(() => '---'), ...cells].map((line) => `| ${line.join(' | ')} |`).join('\n'),
  ];
}

/**
 * Puts the headline rows and this machine's hardware between the page's markers, and all rows and a chart beside the page.
 * Rows that were neither measured again nor replaced stay.
 */
export function writePage(resultsFile: string, page: string): void {
  const measured = readRows(resultsFile);
  const before = readFileSync(page, 'utf8');
  if (!MARKED.test(before))
    throw new Error(`${page} lacks the markers <!-- results --> and <!-- /results -->.`);
  const chart = page.replace(/\.md$/, '.svg');
  const data = page.replace(/\.md$/, '.csv');
  const fresh = measured
    .filter(({ metric }) => !metric.includes(COST))
    .map((row) => ({ ...row, costs: costsOf(row, measured) }));
  const rows = latest([...withoutReplaced(readTable(data), fresh), ...fresh]);
  const judged = rows.filter(({ met }) => met !== null);
  const others = rows.filter(({ met }) => met === null);
  const section = [
    `Measured on ${availableParallelism()} cores of ${cpus()[0]?.model} with ${Math.round(totalmem() / 2 ** 30)} GB, ${type()} ${release()} and Node ${process.versions.node}. The broker and every stage share those cores. ${judged.filter(({ met }) => met).length} of ${judged.length} targets are met. [${basename(data)}](${basename(data)}) has every row, with the version that it is of.`,
    ...headlineTable(rows),
    `![Each result as a share of its target](${basename(chart)})`,
  ].join('\n\n');
  writeFileSync(data, table([...judged, ...others]));
  writeFileSync(chart, chartOf(rows));
  writeFileSync(
    page,
    before.replace(MARKED, (_, start, end) => `${start}\n${section}\n\n${end}`),
  );
}
