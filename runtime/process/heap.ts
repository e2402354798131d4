// V8's rules suit a program whose data is in its heap. A stage that moves many bytes has a small heap, and its garbage
// is buffers. Such a stage gets two other rules, and one with a large heap keeps V8's own.
//
// V8 counts buffers against the growth that it allows the heap, and allows a small heap only a few megabytes. The
// stage would then spend a third of its time in full collections, so it gets more room. And its young generation
// stops growing early, since a larger one saves little time and lets more dead buffers wait.

const BUSY_BUFFER_BYTES = 8 * 1024 * 1024;
const SMALL_HEAP_BYTES = 48 * 1024 * 1024;
const ROOMY_PERCENT = 200;
/** Of both its halves. Many small messages in flight need more, or each collection would copy them all. */
const YOUNG_BYTES = { least: 8 * 1024 * 1024, perMessage: 1536 };

interface Load {
  hasStarted: boolean;
  messagesInFlight: number;
}

/** For a process of our own. It changes nothing until there is load, since a flag slows the loading of modules. */
export function tuneHeap(load: () => Load): void {
  const flags = { 'heap-growing-percent': 0, 'semi-space-growth-factor': 2 };
  const mayBoundYoung = !`${process.execArgv.join()} ${process.env.NODE_OPTIONS}`.includes('semi-space');

  function set(name: keyof typeof flags, value: number): void {
    if (flags[name] !== value) process.getBuiltinModule('node:v8').setFlagsFromString(`--${name}=${value}`);
    flags[name] = value;
  }

  function tune(): void {
    const { hasStarted, messagesInFlight } = load();
    if (!hasStarted) return;
    const { getHeapSpaceStatistics, getHeapStatistics } = process.getBuiltinModule('node:v8');
    const { used_heap_size: heap, external_memory: buffers } = getHeapStatistics();
    const young = getHeapSpaceStatistics().find(({ space_name: name }) => name === 'new_space');
    const movesBytes =
      heap < SMALL_HEAP_BYTES && (flags['heap-growing-percent'] > 0 || buffers > BUSY_BUFFER_BYTES);
    const wanted = Math.max(YOUNG_BYTES.least, YOUNG_BYTES.perMessage * messagesInFlight);
    const isYoungLargeEnough = mayBoundYoung && (young?.space_size ?? 0) >= wanted;
    set('heap-growing-percent', movesBytes ? ROOMY_PERCENT : 0);
    set('semi-space-growth-factor', movesBytes && isYoungLargeEnough ? 1 : 2);
  }

  // The young generation can double several times within a second, so a timer would be too late.
  new PerformanceObserver(tune).observe({ entryTypes: ['gc'] });
}
