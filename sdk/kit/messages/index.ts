// Working with headers and content types.
export { recordSize } from '../../../binders/wire.ts';
export { formatOf } from '../../../core/content-type.ts';
export { headerFilter } from '../../../core/header-filter.ts';
export { parseWithBytes, stringifyWithBytes } from '../../../core/header-json.ts';
export { DEFAULT_HEADERS, joinHeaders } from '../../../core/message.ts';
export { wildcardMatcher } from '../../../core/wildcards.ts';
export { checkDestination } from './destination.ts';
export { compareIds } from './ids.ts';
export { payloadJson } from './payload-json.ts';
export { popSequence, pushSequence } from './sequence.ts';
export { deliveryUuid, uuidOf } from './uuid.ts';
export { quoted } from '../../../core/json/stringify.ts';
export { jsonMessage, withJson } from './with-json.ts';
