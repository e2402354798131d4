// Temp tables are checkpoints under a view. A checkpoint cannot change, so each write makes a new one.
import { nested } from '../../../dsl/sql.ts';
import { isKeyed } from '../../../dsl/workflow/keys.ts';
import { type Column, findColumn, MAX_DECIMAL_DIGITS } from '../../columns.ts';
import { nothingToDeleteFrom } from '../../keys.ts';
import type { Write } from '../engine.ts';
import { checkKeys, columnsToWrite } from './keyed.ts';
import type { Checkpoint, Spark } from './spark.ts';
import { filled, fitted, quoted, scaleOf, select, unionOf } from './sql.ts';

/** A temp table belongs to its job, so a column gets more decimal places when later rows need them. */
function widened(stored: Column[], given: Column[], owner: string): Column[] {
  const columns = stored.map((column) => ({ ...column }));
  for (const from of given) {
    const to = findColumn(columns, from.name, owner);
    const scale = scaleOf(from.type) ?? 0;
    if (scale > (scaleOf(to.type) ?? Infinity)) to.type = `decimal(${MAX_DECIMAL_DIGITS},${scale})`;
    if (to.type === 'void') to.type = from.type;
  }
  return columns;
}

export class TempTables {
  readonly #spark: Spark;
  /** By name, in lower case. */
  readonly #tables = new Map<string, Checkpoint>();

  constructor(spark: Spark) {
    this.#spark = spark;
  }

  has(name: string): boolean {
    return this.#tables.has(name.toLowerCase());
  }

  /** Resolves to the number of rows that the table then has. */
  async #replace(name: string, query: string): Promise<number> {
    const spark = this.#spark;
    const [old, checkpoint] = [this.#tables.get(name.toLowerCase()), await spark.checkpoint(query)];
    await spark.createView(name, { cachedRemoteRelation: checkpoint.relation });
    this.#tables.set(name.toLowerCase(), checkpoint);
    if (old) await spark.release(old);
    return checkpoint.count ?? spark.count(`select * from ${quoted({ name })}`);
  }

  async write(write: Write): Promise<number> {
    const spark = this.#spark;
    const { mode, query } = write;
    const { tableName: name = '', replaceWhere } = write.target.settings;
    if (!this.has(name) || (mode === 'overwrite' && !replaceWhere)) {
      if (mode === 'delete') throw nothingToDeleteFrom(name);
      if (mode === 'upsert') await checkKeys(spark, write, query, await spark.columnsOf(query));
      return this.#replace(name, query);
    }
    const [table, owner] = [`select * from ${quoted({ name })}`, `the table ${name}`];
    const kept = await spark.keep(query);
    const [stored, given] = [
      await spark.columnsOf(table),
      columnsToWrite(write, await spark.columnsOf(kept)),
    ];
    const columns = widened(stored, given, owner);
    const list = fitted(given, columns, owner);
    const old = select(filled(columns, fitted(stored, columns, owner)), table);
    const rows = select(filled(columns, list), kept);
    if (!isKeyed(mode)) {
      const left = replaceWhere
        ? `${select(['*'], old)} where not coalesce(${nested(replaceWhere)}, false)`
        : old;
      await this.#replace(name, unionOf([left, rows]));
      return spark.count(kept);
    }
    const { changed, same, replaces, countChanges } = await checkKeys(spark, write, rows, [...list.keys()]);
    const count = await countChanges(nested(old));
    if (mode === 'delete')
      await this.#replace(name, `select t.* from ${nested(old)} t anti join ${nested(rows)} s on ${same}`);
    else {
      const values = columns.map((column) => {
        const value = quoted(column);
        return `${changed.includes(column) ? `if(${same}, s.${value}, t.${value})` : `t.${value}`} as ${value}`;
      });
      const updated = `${select(values, old)} t left join ${nested(rows)} s on ${same} and ${replaces}`;
      await this.#replace(
        name,
        unionOf([updated, `select s.* from ${nested(rows)} s anti join ${nested(old)} t on ${same}`]),
      );
    }
    return count;
  }
}
