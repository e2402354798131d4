// The bundler writes these values where they are used, but only from a file that imports nothing.
export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const BACKSLASH = 0x5c;
export const OPEN_LIST = 0x5b;
export const CLOSE_LIST = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
/** In place of a position in a document. */
export const INVALID = -1;

// An outline has an entry for each field, in the document's order. These are the places of an entry's numbers.
export const KEY_AT = 0;
/** Negated if the key has an escape. */
export const KEY_END = 1;
export const VALUE_AT = 2;
export const VALUE_END = 3;
/** The entries before that one are of the fields inside this field's value. */
export const NEXT_ENTRY = 4;
export const ENTRY_SIZE = 5;
