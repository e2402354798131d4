// `millrace/dsl`: text to data, with no I/O.
export { DiagnosticError, formatDiagnostic, type Diagnostic, type Span } from '../core/diagnostic.ts';
export { type AggregateName, type Aggregation, parseAggregation } from './aggregation.ts';
export { compileExpression } from './expression/index.ts';
export { parse as parseExpression } from './expression/parser.ts';
export type { Node as ExpressionNode } from './expression/syntax.ts';
export { parseStream, type ParsedStream, type StreamAppNode, type StreamDefinition } from './stream/parse.ts';
export { printStream } from './stream/print.ts';
export type { Place, PlacedOption } from './syntax/options.ts';
export { parseTask } from './task/parse.ts';
export { printTask } from './task/print.ts';
export type { Flow, ParsedTask, Split, Step, TaskDefinition, Transition } from './task/tree.ts';
export { parseWorkflow, type Workflow } from './workflow/parse.ts';
