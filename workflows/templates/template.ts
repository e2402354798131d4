import excel from 'exceljs';
import { type ColumnHelp, type FilledSheets, type SheetName, SHEETS } from './sheets.ts';

const ROWS_WITH_CHOICES = 200;

/** Cells are formatted as text, so that Excel turns no name or id into a date or a number. */
export async function templateBytes(filled: FilledSheets = {}): Promise<Uint8Array> {
  const workbook = new excel.Workbook();
  for (const [name, described] of Object.entries<Record<string, ColumnHelp>>(SHEETS)) {
    const sheet = workbook.addWorksheet(name, { views: [{ state: 'frozen', ySplit: 1 }] });
    const columns = Object.entries(described);
    sheet.columns = columns.map(([key]) => ({
      header: key,
      key,
      width: Math.max(16, key.length + 3),
      style: { numFmt: '@' },
    }));
    sheet.addRows(filled[name as SheetName] ?? []);
    for (const [at, [, { help, choices }]] of columns.entries()) {
      const fill = { type: 'pattern', pattern: 'solid', fgColor: { argb: 'FFDDE8F3' } };
      Object.assign(sheet.getCell(1, at + 1), { note: help, font: { bold: true }, fill });
      for (let row = 2; choices && row <= ROWS_WITH_CHOICES; row++) {
        sheet.getCell(row, at + 1).dataValidation = {
          type: 'list',
          allowBlank: true,
          formulae: [`"${choices.join()}"`],
        };
      }
    }
  }
  return new Uint8Array(await workbook.xlsx.writeBuffer());
}
