import { useState } from "preact/hooks";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs what the user asked for, and tracks whether it is under way and why it failed. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  function run(action: () => Promise<unknown>) {
    setState({ busy: true });
    action().then(
      () => setState({ busy: false }),
      (error) => setState({ busy: false, error: messageOf(error) }),
    );
  }
  return { run, ...state };
}
