import { useEffect, useState } from 'preact/hooks';
import { type Answer, type Api, type Report, reportOf, uniqueLabel } from './api.ts';

/** Marks this page's own reads, so that it can leave them out of the running queries. */
export const POLL_LABEL = uniqueLabel('refresh');

const LEAST_PAUSE_MS = 1000;
const MOST_PAUSE_MS = 10_000;
/** A dear read, as of 10,000 databases, is repeated less often, so that watching stays a small part of the load. */
const PAUSE_PER_BUSY_MS = 5;
const OVERDUE_MS = 3000;
/** A connection can die without a word, and only a new request finds that out. */
const GIVE_UP_MS = 30_000;

export interface Polled {
  readonly answer?: Answer;
  readonly answeredAt?: Date;
  /** Why the last attempt failed. The answer before it is kept. */
  readonly error?: Report;
  /** Whether the answer should have been replaced by now. */
  readonly isStale: boolean;
  readonly refresh: () => void;
}

/** Repeats a read while the page is in view. */
export function usePoll(api: Api, sql: string, params: readonly unknown[] = []): Polled {
  const [state, setState] = useState<Omit<Polled, 'refresh'>>({ isStale: false });
  const [round, setRound] = useState(0);
  useEffect(() => {
    let timer: number | undefined;
    let isLive = true;
    let lastTookMs = 0;
    const update = (change: Partial<Polled>): void => setState((before) => ({ ...before, ...change }));
    const poll = async (): Promise<void> => {
      const startedAt = performance.now();
      if (!document.hidden) {
        timer = setTimeout(() => update({ isStale: true }), OVERDUE_MS);
        const outcome = await api.run({ sql, params, label: POLL_LABEL }, AbortSignal.timeout(GIVE_UP_MS)).then(
          (answer) => ({ answer, answeredAt: new Date(), error: undefined, isStale: false }),
          (thrown) => ({ error: reportOf(thrown), isStale: true }),
        );
        clearTimeout(timer);
        if (!isLive) return;
        update(outcome);
      }
      const tookMs = performance.now() - startedAt;
      // One slow answer is a stall of the node, and only a second shows that the read is dear.
      const pauseMs = Math.min(tookMs, lastTookMs) * PAUSE_PER_BUSY_MS;
      lastTookMs = tookMs;
      timer = setTimeout(poll, Math.min(Math.max(LEAST_PAUSE_MS, pauseMs), MOST_PAUSE_MS));
    };
    void poll();
    return () => {
      isLive = false;
      clearTimeout(timer);
    };
  }, [api, sql, JSON.stringify(params), round]);
  return { ...state, refresh: () => setRound((before) => before + 1) };
}
