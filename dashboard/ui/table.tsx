import { Group, NativeSelect, Pagination, Table, Text, TextInput } from '@mantine/core';
import { useHotkeys } from '@mantine/hooks';
import { Search } from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import { count, words } from '../format.ts';
import { PAGE_SIZE } from '../queries.ts';
import { usePage, useParameter } from './address.ts';

export type Column<Row> = [title: string, cell: (row: Row) => ReactNode, width?: number | string];

interface RowsProps<Row> {
  rows: readonly Row[];
  columns: (Column<Row> | false)[];
  keyOf: (row: Row, index: number) => string | number;
}

export function Rows<Row>({ rows, columns, keyOf }: RowsProps<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <Table layout="fixed" verticalSpacing={8} horizontalSpacing="sm" borderColor="var(--line)">
      <Table.Thead>
        <Table.Tr>
          {shown.map(([title, , width]) => (
            <Table.Th key={title} w={width}>
              {title}
            </Table.Th>
          ))}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {rows.map((row, index) => (
          <Table.Tr key={keyOf(row, index)}>
            {shown.map(([title, cell]) => (
              <Table.Td key={title}>{cell(row)}</Table.Td>
            ))}
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}

/** A page of rows. With `total`, the server has cut the page already. */
export function List<Row>({
  rows,
  total,
  empty,
  ...table
}: RowsProps<Row> & { total?: number; empty: ReactNode }) {
  const [page, setPage] = usePage();
  const all = total ?? rows.length;
  const pages = Math.max(1, Math.ceil(all / PAGE_SIZE));
  useEffect(() => {
    if (page >= pages) setPage(pages - 1);
  });
  if (all === 0) return <div className="card">{empty}</div>;
  const first = page * PAGE_SIZE;
  return (
    <>
      <div className="card">
        <Rows {...table} rows={total === undefined ? rows.slice(first, first + PAGE_SIZE) : rows} />
      </div>
      {pages > 1 && (
        <Group justify="space-between">
          <Text c="dimmed">
            {count(first + 1)}–{count(Math.min(all, first + PAGE_SIZE))} of {count(all)}
          </Text>
          <Pagination
            size="sm"
            total={pages}
            value={page + 1}
            onChange={(next) => setPage(next - 1)}
            getControlProps={(control) => ({ 'aria-label': `The ${control} page` })}
          />
        </Group>
      )}
    </>
  );
}

/** A search field, and whether any of a row's texts holds what was typed. */
export function useSearch(label: string): [ReactNode, (...texts: string[]) => boolean] {
  const [search, setSearch] = useParameter('search');
  const input = useRef<HTMLInputElement>(null);
  useHotkeys([['/', () => input.current?.focus()]]);
  const wanted = search.trim().toLowerCase();
  const field = (
    <TextInput
      ref={input}
      type="search"
      w={320}
      aria-label={label}
      placeholder={label}
      leftSection={<Search size={15} />}
      value={search}
      onChange={(event) => setSearch(event.target.value)}
    />
  );
  return [field, (...texts) => texts.some((text) => text.toLowerCase().includes(wanted))];
}

export function useFilter<Value extends string>(
  name: string,
  values: readonly Value[],
): [ReactNode, Value | undefined] {
  const [chosen, choose] = useParameter(name);
  const data = [
    { value: '', label: `Any ${name}` },
    ...values.map((value) => ({ value, label: words(value) })),
  ];
  const field = (
    <NativeSelect
      aria-label={`Filter by ${name}`}
      data={data}
      value={chosen}
      onChange={(event) => choose(event.target.value)}
    />
  );
  return [field, values.find((value) => value === chosen)];
}
