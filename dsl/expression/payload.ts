// How generated code reaches a message's payload: as a whole, or by the fields that the expression names.
import { JsonDocument } from '../../core/json/document.ts';
import type { Field, FieldFinder } from '../../core/json/fields.ts';
import { decodeUtf8, isWellFormed, NodeBuffer } from '../../core/text.ts';
import { addWork, markJsonNode } from './evaluation.ts';

/** A text payload that is still UTF-8 is a `JsonDocument`. It is decoded only if more than its fields are needed. */
export function wholePayload(payload: unknown): unknown {
  return payload instanceof JsonDocument
    ? decodeUtf8(payload.bytes, payload.start, payload.end)
    : (payload ?? null);
}

const encoder = new TextEncoder();
const SCRATCH_BYTES = 192 * 1024;
/** Holds the payload of the current evaluation if that came as a string, unless it is too large. */
const scratch = NodeBuffer?.alloc(SCRATCH_BYTES) ?? new Uint8Array(SCRATCH_BYTES);
const encoded = new JsonDocument();

function documentIn(payload: unknown): JsonDocument | undefined {
  if (typeof payload !== 'string' || !isWellFormed(payload)) return undefined;
  // A character takes at most three bytes.
  const bytes = 3 * payload.length <= scratch.length ? scratch : encoder.encode(payload);
  return encoded.set(bytes, 0, bytes === scratch ? encoder.encodeInto(payload, bytes).written : bytes.length);
}

/** Finds no field in a payload that is not text. */
export function findFields(finder: FieldFinder, payload: unknown): true {
  finder.find(payload instanceof JsonDocument ? payload : documentIn(payload));
  return true;
}

export function readField(finder: FieldFinder, field: Field): unknown {
  if (finder.has(field)) addWork(field.end - field.start);
  return finder.value(field);
}

/** Reads a field that the expression reaches as `payload.name`. */
export function readNode(finder: FieldFinder, field: Field): unknown {
  const value = readField(finder, field);
  markJsonNode(value);
  return value;
}
