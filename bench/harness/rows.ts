export interface Row {
  scenario: string;
  broker: string;
  metric: string;
  millrace: number;
  peer: number | null;
  /** Millrace's figure divided by the peer's. */
  ratio: number | null;
  /** A bound on the ratio, such as `>= 2x`, or on Millrace's figure, such as `< 2`. */
  target: string | null;
  met: boolean | null;
}

export type Target = `${'>=' | '<=' | '<'} ${number}${'x' | ''}`;

const rounded = (value: number) => Number(value.toPrecision(3));

export function percentile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const place = share * (sorted.length - 1);
  return (sorted[Math.floor(place)]! + sorted[Math.ceil(place)]!) / 2;
}

export const median = (values: number[]) => percentile(values, 0.5);

/** How a row stands to its target: above 1 it is met, and 2 is twice as good as was asked. */
export function shareOfTarget({
  millrace,
  peer,
  target,
}: Pick<Row, 'millrace' | 'peer' | 'target'>): number | undefined {
  const [, direction, bound, relative] = /^(<|>|within)=? ?([\d.]+)(x?)/.exec(target ?? '') ?? [];
  if (!direction || (relative && peer === null)) return undefined;
  const limit = Number(bound) * (relative ? peer! : 1);
  return direction === '>' ? millrace / limit : limit / millrace;
}

export function row(
  { scenario, broker }: Pick<Row, 'scenario' | 'broker'>,
  metric: string,
  millrace: number,
  peer: number | null = null,
  target: Target | null = null,
): Row {
  const share = shareOfTarget({ millrace, peer, target });
  return {
    scenario,
    broker,
    metric,
    millrace: rounded(millrace),
    peer: peer === null ? null : rounded(peer),
    ratio: peer ? rounded(millrace / peer) : null,
    target,
    met: share === undefined ? null : share >= 1,
  };
}
