import type { FastifyRequest } from 'fastify';
import { type DestinationStream, type Logger, pino } from 'pino';
import { describeError } from '../dsl/diagnostic.ts';

export function createLog(
  level: string,
  destination: DestinationStream = pino.destination({ sync: true }),
): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: {
        // Only the route: a URL may hold a token or a definition.
        req: (request: FastifyRequest) => ({ method: request.method, route: request.routeOptions.url }),
        // Not its other fields: a driver's error carries the query with its values.
        err: (error: unknown) => ({
          message: describeError(error),
          stack: error instanceof Error ? error.stack : undefined,
        }),
      },
    },
    destination,
  );
}
