import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { buffers, currentPath, isChanged } from "../editor/buffers";
import { openProgram, openText } from "../editor/files";
import { Button } from "../ui/Button";
import { chooseFile } from "../ui/chooseFile";
import { Dialog } from "../ui/Dialog";
import { Badge, Problem } from "../ui/Notice";
import { useAction } from "../ui/useAction";
import { useLoad } from "../ui/useLoad";
import { closeModal } from "./modal";
import { filesOf, hasFolder, listFiles, listing } from "./session";

const LISTED_MAX = 200;

export function OpenProgram() {
  const [search, setSearch] = useState("");
  const [at, setAt] = useState(0);
  const ref = useRef<HTMLDivElement>(null);
  const { run, error } = useAction();
  const listed = useLoad(null, listFiles);
  useLayoutEffect(() => {
    ref.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  });

  const known = [...new Set([...buffers.value, ...filesOf("program")].map(({ path }) => path))].sort();
  const typed = search.trim();
  const fresh = typed.endsWith(".flow") ? typed : `${typed}.flow`;
  const found = known.filter((path) => path.toLowerCase().includes(typed.toLowerCase())).slice(0, LISTED_MAX);
  const paths = typed && !known.includes(fresh) ? [...found, fresh] : found;
  const open = (path: string) => run(() => openProgram(path).then(closeModal));
  const openFile = (file: File) => run(async () => openText(file.name, await file.text()).then(closeModal));

  function onKeyDown(event: KeyboardEvent) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) setAt((at + by + paths.length) % paths.length);
    else if (event.key === "Enter" && paths[at]) open(paths[at]);
    else return;
    event.preventDefault();
  }
  return (
    <Dialog title="Open a program" onClose={closeModal}>
      <div ref={ref} class="choices files">
        <input
          type="text"
          role="combobox"
          aria-label="Program"
          aria-expanded="true"
          aria-controls="programs"
          aria-activedescendant={`program-${at}`}
          placeholder="Search, or type a new name"
          autocomplete="off"
          value={search}
          onInput={(event) => {
            setSearch(event.currentTarget.value);
            setAt(0);
          }}
          onKeyDown={onKeyDown}
        />
        <div id="programs" role="listbox" aria-label="Programs" tabIndex={-1}>
          {paths.map((path, index) => (
            <button
              key={path}
              type="button"
              role="option"
              id={`program-${index}`}
              tabIndex={-1}
              aria-selected={index === at}
              onClick={() => open(path)}
            >
              {path}
              {!known.includes(path) && <Badge tone="good">create</Badge>}
              {buffers.value.some((buffer) => buffer.path === path && isChanged(buffer)) && (
                <Badge tone="warn">unsaved</Badge>
              )}
              {path === currentPath.value && <Badge>open</Badge>}
            </button>
          ))}
          {listing.value.cut_short && (
            <small>The folder has more files than are listed. Type a whole path to open one.</small>
          )}
        </div>
      </div>
      <Problem error={error ?? listed.error} />
      {!hasFolder() && (
        <footer>
          <Button icon="upload" onClick={() => chooseFile(openFile, ".flow")}>
            From this computer…
          </Button>
        </footer>
      )}
    </Dialog>
  );
}
