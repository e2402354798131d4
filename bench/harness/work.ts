// What a middle stage does, as Millrace's DSL and as the plain function that says what a sink must receive.

export interface Work {
  stage: string;
  apply(payload: string): string | undefined;
}

/** The fields are in alphabetical order, which is the only one that Benthos writes. */
export function transformOrder(payload: string): string {
  const { amount, customer, id, note, paid, region } = JSON.parse(payload);
  return JSON.stringify({ amount, customer: customer.toUpperCase(), id, note, paid, region });
}

const TRANSFORM =
  '{amount: payload.amount, customer: payload.customer.toUpperCase(), id: payload.id, note: payload.note, paid: payload.paid, region: payload.region}';

export const WORK = {
  'pass-through': { stage: 'bridge', apply: (payload) => payload },
  'header-enricher': { stage: `header-enricher --headers="origin='bench'"`, apply: (payload) => payload },
  filter: {
    stage: 'filter --expression="payload.amount > 500"',
    apply: (payload) => (JSON.parse(payload).amount > 500 ? payload : undefined),
  },
  transform: { stage: `transform --expression="${TRANSFORM}"`, apply: transformOrder },
} satisfies Record<string, Work>;

export type WorkName = keyof typeof WORK;
