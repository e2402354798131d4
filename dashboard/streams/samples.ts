// Rates, from how the stages' counters change between two looks.
import { useState } from 'react';
import type { StageInfo, StreamInfo } from '../../client/index.ts';
import { stageId } from '../graph/stream-graph.ts';

export const KEPT_SAMPLES = 120;
const MIN_INTERVAL_MS = 500;

export interface Sample {
  received: number;
  sent: number;
  failed: number;
  backlog: number;
}

interface History {
  time: number;
  infos: readonly StreamInfo[];
  samples: Map<string, Sample[]>;
}

/** By instance, since counters start again with each process, and an instance may miss a look. */
function sampleOf(stage: StageInfo, earlier: StageInfo, seconds: number): Sample {
  const rate = (counter: 'received' | 'sent' | 'failed') =>
    stage.instances.reduce((sum, { id, counters }) => {
      const before = earlier.instances.find((each) => each.id === id)?.counters;
      return counters && before ? sum + Math.max(0, counters[counter] - before[counter]) / seconds : sum;
    }, 0);
  return {
    received: rate('received'),
    sent: rate('sent'),
    failed: rate('failed'),
    backlog: stage.backlog?.messages ?? 0,
  };
}

const stagesOf = (infos: readonly StreamInfo[]) =>
  new Map(infos.flatMap(({ name, stages }) => stages.map((stage) => [stageId(name, stage.label), stage])));

/** By stage id, the oldest first. `time` is when `infos` were fetched. */
export function useSamples(infos: readonly StreamInfo[], time: number): Map<string, Sample[]> {
  const [history, setHistory] = useState<History>({ time, infos, samples: new Map() });
  if (time - history.time < MIN_INTERVAL_MS) return history.samples;
  const before = stagesOf(history.infos);
  const samples = new Map<string, Sample[]>();
  for (const [id, stage] of stagesOf(infos)) {
    const earlier = before.get(id);
    const kept = history.samples.get(id)?.slice(1 - KEPT_SAMPLES) ?? [];
    if (earlier) samples.set(id, [...kept, sampleOf(stage, earlier, (time - history.time) / 1000)]);
  }
  setHistory({ time, infos, samples });
  return samples;
}
