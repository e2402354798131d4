const YOUNG_SPACE_MIB = 16;
/** The rest of a stage's memory is for payloads, which live outside the heap, and for Node itself. */
const HEAP_SHARE = 0.75;

/** The V8 flags of a Millrace stage, on every platform. */
export function nodeFlags(memoryMiB?: number): string[] {
  // None by default: any V8 flag makes Node compile its own modules afresh, which slows the start.
  if (memoryMiB === undefined) return [];
  return [
    `--max-semi-space-size=${Math.min(YOUNG_SPACE_MIB, Math.floor(memoryMiB / 32))}`,
    `--max-old-space-size=${Math.floor(memoryMiB * HEAP_SHARE)}`,
  ];
}
