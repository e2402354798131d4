// What a middle stage does, as Millrace's DSL and as the plain function that says what a sink must receive.

export interface Work {
  stage: string;
  apply(this: void, payload: string): string | undefined;
  /** The headers that it adds. */
  headers?: Record<string, string>;
}

export function transformOrder(payload: string): string {
  const { amount, customer, id, note, paid, region } = JSON.parse(payload);
  return JSON.stringify({ amount, customer: customer.toUpperCase(), id, note, paid, region });
}

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/** Reads each number as its text between two `#`, so that no id is rounded. */
export const parseExactly = (json: string) =>
  JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"#${token}#"`)));

function transformEvent(payload: string): string {
  const { id, customer, amount, lines, note = null } = parseExactly(payload);
  const result = JSON.stringify({ id, who: customer.name.toUpperCase(), amount, lines, note });
  return result.replace(/"#([^"#]+)#"/g, '$1');
}

/** It keeps about half of the messages. */
const amountAbove = (limit: number): Work => ({
  stage: `filter --expression="payload.amount > ${limit}"`,
  apply: (payload) => (JSON.parse(payload).amount > limit ? payload : undefined),
});

/** For irregular events. */
export const WORK = {
  'pass-through': { stage: 'bridge', apply: (payload) => payload },
  'header-enricher': {
    stage: `header-enricher --headers="origin='bench'"`,
    apply: (payload) => payload,
    headers: { origin: 'bench' },
  },
  filter: amountAbove(100),
  transform: {
    stage:
      'transform --expression="{id: payload.id, who: payload.customer.name.toUpperCase(), amount: payload.amount, lines: payload.lines, note: payload.note}"',
    apply: transformEvent,
  },
} satisfies Record<string, Work>;

export type WorkName = keyof typeof WORK;

/** For uniform orders. */
export const ORDER_WORK: Record<WorkName, Work> = {
  ...WORK,
  filter: amountAbove(500),
  transform: {
    stage:
      'transform --expression="{amount: payload.amount, customer: payload.customer.toUpperCase(), id: payload.id, note: payload.note, paid: payload.paid, region: payload.region}"',
    apply: transformOrder,
  },
};
