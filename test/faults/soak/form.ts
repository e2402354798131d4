// The size of a run, from MILLRACE_FAULTS (`short` or `long`) and MILLRACE_FAULTS_SEED.
const FORMS = {
  short: { isLong: false, messages: 100_000, faults: 15, outageMs: 2000, timeoutMs: 1_200_000 },
  long: { isLong: true, messages: 1_000_000, faults: 100, outageMs: 60_000, timeoutMs: 3_600_000 },
};

const { MILLRACE_FAULTS: name = 'short', MILLRACE_FAULTS_SEED: seed = '1' } = process.env;
if (name !== 'short' && name !== 'long') throw new Error(`MILLRACE_FAULTS is "${name}". Give short or long.`);

/** A stream that has not flowed after `patienceMs` counts as stalled. */
export const FORM = { ...FORMS[name], seed, patienceMs: 120_000 };
export type Form = typeof FORM;
