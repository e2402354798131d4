// Runs the query once and sends its rows. Their position is committed with them, and an update follows them.
import { type AppContext, invalidOption, type SourceRun } from '../../../sdk/index.ts';
import { LookBack, sendAsArray, sendPages } from '../../../sdk/kit/polling/index.ts';
import {
  namedStatement,
  type SqlClient,
  type SqlValue,
  type Statement,
} from '../../../connectors/sql/index.ts';
import { type Page, Pager } from './pages.ts';

export interface ReaderOptions {
  query: string;
  update?: string;
  start?: Record<string, string>;
  split: boolean;
  maxRows: number;
  lookBack: number;
}

const LIMIT = /\blimit\s+\d|\bfetch\s+(first|next)\b/i;
/** The number of a limit that ends the query. */
const FINAL_LIMIT =
  /(?<=\b(?:limit|fetch\s+(?:first|next))\s+)[1-9]\d*(?=(?:\s+rows?\s+only)?(?:\s+for\s[\w\s]*)?[\s;]*$)/i;

/** A page whose position is as it is stored. */
type SendablePage = Omit<Page, 'position'> & { position?: string[] };

/** A position is stored as text. SQLite sorts all text above all numbers, so a number must be bound as one. */
function boundPosition(text: string): SqlValue {
  if (/^-?(0|[1-9]\d{0,18})$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text))
    return BigInt(text);
  return text.includes('.') && String(Number(text)) === text ? Number(text) : text;
}

function stored(name: string, value: SqlValue | undefined): string {
  if (value !== undefined && typeof value !== 'object') return String(value);
  return invalidOption(
    `The column ${name} is NULL or binary, so it cannot be a position.`,
    'Use a number, a time or text.',
  );
}

/** Makes a function that runs the query, and resolves to whether running it again would bring other rows. */
export function createReader(
  client: SqlClient,
  options: ReaderOptions,
  { state, maxMessageBytes, atLeastOnce }: AppContext,
) {
  const { start = {}, split } = options;
  const query = namedStatement(client.kind, options.query);
  const update = options.update ? namedStatement(client.kind, options.update) : undefined;
  const hasPosition = query.names.length > 0;
  // These two change rows without naming them, so they run in a transaction that commits once all rows are sent.
  const updatesAll = update?.names.length === 0;
  const changesRows = /^\s*call\b|\breturning\b/i.test(query.keywords);
  // The query's own limit may cut through the rows of a position. So it is raised, and applied as --max-rows is.
  const ownLimit = hasPosition && !updatesAll && !changesRows ? FINAL_LIMIT.exec(query.keywords) : null;
  const maxRows = Math.min(options.maxRows || Infinity, Number(ownLimit?.[0] ?? Infinity));

  const commitsPosition = hasPosition && !update && !changesRows;
  if (!commitsPosition)
    atLeastOnce(
      'After a crash its query may give the same rows again. Use a position, as in `where id > :id order by id`, and change no rows.',
    );

  for (const name of query.names)
    if (!Object.hasOwn(start, name))
      invalidOption(
        `The query's :${name} has no first value.`,
        `Add --start.${name}=…, below that of every row to send.`,
      );
  if (hasPosition && !/\border\s+by\b/i.test(query.keywords))
    invalidOption('A query with a position must be sorted by it.', `Add: order by ${query.names.join(', ')}`);
  const isLimited = updatesAll && LIMIT.test(query.keywords) && !LIMIT.test(update.keywords);
  if (isLimited || (maxRows < Infinity && (updatesAll || changesRows)))
    invalidOption(
      'With --max-rows or a LIMIT, rows that were not sent would be changed too.',
      'Name the rows in --update, as in: where id in (:id)',
    );

  async function mark(keys: SqlValue[][]): Promise<number> {
    if (!update || keys.length === 0) return 0;
    // With two lists, the update would also match combinations of values that no row had.
    if (update.takesLists && update.names.length === 1)
      return client.run(update.bind(() => keys.map(([key = null]) => key)));
    const each = async () => {
      let changed = 0;
      for (const key of keys)
        changed += await client.run(update.bind((name) => [key[update.names.indexOf(name)] ?? null]));
      return changed;
    };
    return changesRows ? each() : client.transaction(each);
  }

  const position = {
    get: () => query.names.map((name) => state.get<string>(`:${name}`) ?? start[name]!),
    set: (texts: string[]) => query.names.forEach((name, at) => state.set(`:${name}`, texts[at])),
  };
  // A query that changes rows must not run again, and one that sums up all that is new would count rows twice.
  const sumsUp = query.names.some((name) =>
    new RegExp(String.raw`\b(max|min)\s*\([^)]*\)\s*(as\s+)?["\x60]?${name}\b`, 'i').test(options.query),
  );
  const looksBack = hasPosition && !updatesAll && !changesRows && !sumsUp;
  const lookBackMs = looksBack ? options.lookBack : 0;
  const lookBack = new LookBack({ state, position, query: options.query, lookBackMs });
  const hasInnerLimit = LIMIT.test(query.keywords.slice(0, ownLimit?.index));

  function* unsent(pages: Iterable<Page>): Generator<SendablePage> {
    for (const all of pages) {
      const values = all.position;
      const page = lookBack.unsent({
        ...all,
        position: values && query.names.map((name, at) => stored(name, values[at])),
      });
      if (page)
        yield page.kept && page.keys.length > 0
          ? { ...page, keys: page.kept.map((at) => page.keys[at]!) }
          : page;
    }
  }

  async function send(pages: Iterable<SendablePage>, run: SourceRun): Promise<boolean> {
    let moved = false;
    const record = (page: SendablePage) => {
      const before = position.get();
      if (page.position?.some((text, at) => text !== before[at])) moved = true;
      lookBack.record(page);
    };
    const advance = (page: SendablePage) => {
      if (page.isCut) atLeastOnce('Too many rows share one position. Add a unique column to the position.');
      record(page);
    };
    const settle = async (page: SendablePage) => {
      if ((await mark(page.keys)) > 0) moved = true;
      if (!hasPosition) return;
      record(page);
      await state.commit();
    };
    const sending = { ...run, maxBytes: maxMessageBytes() };
    const progress = commitsPosition ? { advance } : { settle };
    await (split ? sendPages : sendAsArray)(pages, sending, ({ payloads }) => payloads, progress);
    if (updatesAll && (await client.run(update.bind(() => []))) > 0) moved = true;
    return moved || changesRows;
  }

  function statementWith(limit: number, after: string[]): Statement {
    const text = options.query;
    const limited = ownLimit
      ? namedStatement(
          client.kind,
          `${text.slice(0, ownLimit.index)}${limit}${text.slice(ownLimit.index + ownLimit[0].length)}`,
        )
      : query;
    return limited.bind((name) => [boundPosition(after[query.names.indexOf(name)]!)]);
  }

  async function readAfter(after: string[], run: SourceRun) {
    for (let limit = maxRows + Number(hasPosition); ; limit *= 2) {
      const pager = new Pager({ keyNames: update?.names ?? [], positionNames: query.names, maxRows });
      try {
        await client.read(statementWith(limit, after), pager, limit);
        const rows = pager.end(limit);
        if (rows === undefined) continue;
        const moved = rows > 0 && (await send(unsent(pager.pages()), run));
        return { moved, isComplete: rows === 0 || !(pager.hasMore || hasInnerLimit) };
      } finally {
        pager.close();
      }
    }
  }

  const read = (run: SourceRun) => lookBack.read(run.signal, (after) => readAfter(after, run));
  return (run: SourceRun): Promise<boolean> =>
    updatesAll || changesRows ? client.transaction(() => read(run), { isolated: updatesAll }) : read(run);
}
