import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { Button } from "./Button";
import { Empty } from "./Notice";
import { messageOf } from "./useAction";

/** Keeps a fault in one part of the page from taking the rest, above all the editor, with it. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary((caught) => reportError(caught));
  if (!error) return children;
  return (
    <Empty icon="error" title="This part of the page has failed">
      <p>{messageOf(error)}. Your text is safe.</p>
      <Button onClick={retry}>Try again</Button>
    </Empty>
  );
}
