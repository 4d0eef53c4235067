import { effect, signal } from "@preact/signals";
import { connection, get, token } from "../api/client";
import type { Session } from "../api/studio";
import { analyseAsTyped } from "../editor/analysis";
import { buffers, current, isChanged, keepDrafts } from "../editor/buffers";
import { catchUpWithFolder, openFirstProgram } from "../editor/files";
import { report } from "../ui/Notice";
import { messageOf } from "../ui/useAction";
import { listFiles, session } from "./session";

const RETRY_MS = 2000;

export const isReady = signal(false);
export const startError = signal<string | undefined>(undefined);

async function load() {
  const isFirst = !session.value;
  session.value = await get<Session>("/studio/session");
  if (isFirst) {
    keepDrafts(session.value.folder ?? "");
    analyseAsTyped();
  }
  await listFiles();
  if (!isReady.value) await openFirstProgram();
  isReady.value = true;
}

export function connect(withToken: string) {
  token.value = withToken;
  load().catch((error) => (startError.value = messageOf(error)));
}

/** Leaves nothing of this client's for the next one at this tab. */
export function signOut() {
  if (buffers.value.some(isChanged) && !confirm("Sign out, and lose the edits in this tab?")) return;
  buffers.value = [];
  sessionStorage.clear();
  location.reload();
}

/** Takes the token out of the address, where it would be seen and bookmarked. */
function tokenInAddress(): string | undefined {
  const given = new URLSearchParams(location.hash.slice(1)).get("token") ?? undefined;
  if (given) history.replaceState(null, "", location.pathname);
  return given;
}

export function start() {
  connect(tokenInAddress() ?? token.value);
  addEventListener("hashchange", () => {
    const given = tokenInAddress();
    if (given) connect(given);
  });
  addEventListener("focus", () => isReady.value && connection.value === "up" && catchUpWithFolder().catch(report));
  setInterval(() => connection.value === "down" && connect(token.value), RETRY_MS);
  effect(() => {
    if (current.value) document.title = `${isChanged(current.value) ? "• " : ""}${current.value.path} · Tappet studio`;
  });
}
