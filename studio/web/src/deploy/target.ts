import { signal } from "@preact/signals";
import { request } from "../api/client";
import type { Target } from "../api/studio";
import { hasFolder } from "../shell/session";
import { stored } from "../ui/stored";

/** Where programs run. Under `tappet serve` there is none: it is the server itself. */
export const target = signal<Target | undefined>(undefined);

/** The program that the monitor shows. */
export const watched = stored("watched", "", "sessionStorage");

let latest = 0;

/** For every route that answers with the target. A poll that was overtaken must not undo a change. */
export async function askTarget(method: string, path: string, body?: unknown) {
  const asked = latest;
  const answer = await request<Target>(method, `/studio/${path}`, { body });
  if (method !== "GET") latest += 1;
  else if (asked !== latest) return;
  target.value = answer;
}

export async function readTarget() {
  if (hasFolder()) await askTarget("GET", "target");
}

export function targetName(): string {
  if (!target.value) return location.host;
  const { kind, nodes, remote } = target.value;
  return { embedded: "the studio’s own service", cluster: `the local cluster of ${nodes.length}`, remote: `${remote}` }[
    kind
  ];
}
