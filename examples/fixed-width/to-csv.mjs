// Turns fixed-width records, whose last field is optional, into CSV.
//   node to-csv.mjs accounts.txt accounts.csv
import { configure, pipe } from 'millrace';
import format from 'millrace/apps/processors/format';
import parse from 'millrace/apps/processors/parse';
import fileSink from 'millrace/apps/sinks/file';
import fileSource from 'millrace/apps/sources/file';

const [input, output] = process.argv.slice(2);
if (!input || !output) throw new Error('Give the file to read and the file to write.');

const { stages } = await pipe(
  configure(fileSource, { path: input, mode: 'lines' }),
  configure(parse, { format: 'fixed-width', columns: ['id:5', 'name:16', 'cents:8', 'note:20?'] }),
  (message) => {
    const { id, name, cents, note } = message.json();
    return { id, name, balance: (Number(cents) / 100).toFixed(2), note };
  },
  configure(format, { format: 'csv' }),
  configure(fileSink, { path: output }),
).run();

console.log(`Converted ${stages[0].sent} records.`);
