import { useEffect, useState } from "preact/hooks";
import { messageOf } from "./useAction";

export interface Loaded<T> {
  /** The last answer, which stays while the next is awaited so that nothing flickers. */
  value?: T;
  error?: string;
  loading: boolean;
  reload: () => void;
}

/** Loads again whenever `key` changes, and `everyMs` after each answer if that is given. */
export function useLoad<T>(key: unknown, load: (signal: AbortSignal) => Promise<T>, everyMs?: number): Loaded<T> {
  const [round, setRound] = useState(0);
  const asked = JSON.stringify([key, round]);
  const [state, setState] = useState<{ value?: T; error?: string; answered?: string }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for all that `load` reads
  useEffect(() => {
    const abort = new AbortController();
    let timer: number | undefined;
    async function attempt() {
      try {
        const value = await load(abort.signal);
        if (!abort.signal.aborted) setState({ value, answered: asked });
      } catch (error) {
        if (abort.signal.aborted) return;
        setState((old) => ({ value: everyMs ? old.value : undefined, error: messageOf(error), answered: asked }));
      }
      if (everyMs && !abort.signal.aborted) timer = window.setTimeout(attempt, everyMs);
    }
    attempt();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [asked]);
  return { ...state, loading: state.answered !== asked, reload: () => setRound((old) => old + 1) };
}
