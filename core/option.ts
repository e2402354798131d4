import * as z from 'zod';

/**
 * Schemas for options that users write in a syntax of their own. The app receives the converted value, and a
 * default is given in that form too.
 */
export const option = {
  /** `500ms`, `5s`, `PT2M`, as milliseconds. */
  duration: () => z.number().min(0).meta({ syntax: 'duration' }),
  /** `512KB`, `16MB`, as bytes. */
  size: () => z.number().min(0).meta({ syntax: 'size' }),
  /** `a=1 \n b=2`, as a map. */
  pairs: (values: z.ZodString = z.string()) => z.record(z.string(), values).meta({ syntax: 'pairs' }),
  /** SpEL, checked when the stream is created. Compile it with `messageExpression`. */
  expression: () => z.string().min(1).meta({ syntax: 'expression' }),
  /** A path to a field of a JSON payload, such as `customer.city`, checked when the stream is created. */
  fieldPath: () => z.string().min(1).meta({ fieldPath: true }),
  /** Text that is masked wherever it is shown. */
  secret: () => z.string().meta({ secret: true }),
  /** A task's command or query. It arrives as typed: put passed values in with the context's `bind`. */
  code: () => z.string().min(1).meta({ code: true }),
  port: () => z.number().int().min(0).max(65535),
};
