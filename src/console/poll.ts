import { useEffect, useState } from 'preact/hooks';
import { type Answer, type Api, type Report, reportOf } from './api.ts';

/** Marks the console's own reads, so that it can leave them out of the running queries. */
export const POLL_LABEL = 'console refresh';

const LEAST_PAUSE_MS = 1000;
/** A dear read, as of 10,000 databases, is repeated less often, so that watching stays a small part of the load. */
const PAUSE_PER_BUSY_MS = 5;

export interface Polled {
  readonly answer?: Answer;
  /** Of the last attempt. The answer before it stays. */
  readonly error?: Report;
  readonly refresh: () => void;
}

/** Repeats a read while the page is in view. */
export function usePoll(api: Api, sql: string, params: readonly unknown[] = []): Polled {
  const [state, setState] = useState<Omit<Polled, 'refresh'>>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let timer: number | undefined;
    let isLive = true;
    const poll = async (): Promise<void> => {
      const startedAt = performance.now();
      if (!document.hidden) {
        const outcome = await api.run({ sql, params, label: POLL_LABEL }).then(
          (answer) => ({ answer, error: undefined }),
          (thrown) => ({ error: reportOf(thrown) }),
        );
        if (!isLive) return;
        setState((before) => ({ ...before, ...outcome }));
      }
      timer = setTimeout(poll, Math.max(LEAST_PAUSE_MS, (performance.now() - startedAt) * PAUSE_PER_BUSY_MS));
    };
    void poll();
    return () => {
      isLive = false;
      clearTimeout(timer);
    };
  }, [api, sql, JSON.stringify(params), round]);
  return { ...state, refresh: () => setRound((before) => before + 1) };
}
