import { useEffect, useState } from "preact/hooks";
import { declareFrom } from "../compose/samples";
import { rememberSample } from "../debug/samples";
import { openText } from "../editor/files";
import { Empty, notify, report } from "../ui/Notice";
import { uploadSample } from "./session";
import { show, view } from "./view";

async function take(file: File) {
  if (file.name.endsWith(".flow")) {
    await openText(file.name, await file.text());
    return show("compose");
  }
  notify(`Reading ${file.name}…`);
  const { path } = await uploadSample(file);
  notify(`Kept as ${path}`);
  if (view.value === "debug") return rememberSample({ path, input: null });
  show("compose");
  declareFrom(path);
}

/** Takes a file that is dropped anywhere on the page. */
export function DropZone() {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const abort = new AbortController();
    function listen(name: "dragover" | "dragleave" | "drop", handle: (event: DragEvent) => void) {
      const ifFile = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        handle(event);
      };
      addEventListener(name, ifFile, { signal: abort.signal });
    }
    listen("dragover", () => setOver(true));
    listen("dragleave", (event) => setOver(event.relatedTarget !== null));
    listen("drop", (event) => {
      setOver(false);
      const [file, another] = event.dataTransfer?.files ?? [];
      if (another) report("Drop one file at a time.");
      else if (file) take(file).catch(report);
    });
    return () => abort.abort();
  }, []);
  if (!isOver) return null;
  return (
    <div class="drop-zone">
      <Empty
        icon="upload"
        title={view.value === "debug" ? "Drop to run on this sample" : "Drop to get its declaration"}
      />
    </div>
  );
}
