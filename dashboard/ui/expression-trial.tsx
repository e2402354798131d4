import { Input, Stack, Textarea } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { compileExpression, toJson } from '../../dsl/expression/index.ts';
import { Block } from './page.tsx';
import { Problem } from './states.tsx';

function evaluate(text: string, payload: string, headers: string): { result: string } | { error: Error } {
  try {
    const message = { payload, headers: { ...(JSON.parse(headers || '{}') as object) } };
    const value = compileExpression(text).typed(message);
    return { result: typeof value === 'string' ? value : toJson(value) };
  } catch (error) {
    return {
      error:
        error instanceof SyntaxError
          ? new Error(`The headers are not JSON: ${error.message}`)
          : (error as Error),
    };
  }
}

/** Runs in the browser, with the compiler that the stages use. */
export default function ExpressionTrial({ expression }: { expression: string }) {
  const [payload, setPayload] = useInputState('{"name": "Ada", "total": 42}');
  const [headers, setHeaders] = useInputState('{"contentType": "application/json"}');
  const outcome = evaluate(expression, payload, headers);
  return (
    <Stack gap={6} mt={6}>
      <Textarea autosize size="xs" label="Sample payload" value={payload} onChange={setPayload} />
      <Textarea autosize size="xs" label="Sample headers" value={headers} onChange={setHeaders} />
      {'error' in outcome ? (
        <Problem error={outcome.error} />
      ) : (
        <div>
          <Input.Label size="xs" labelElement="div">
            Result
          </Input.Label>
          <Block label="Result">{outcome.result}</Block>
        </div>
      )}
    </Stack>
  );
}
