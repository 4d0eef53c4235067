import { signal } from "@preact/signals";
import { stored } from "../ui/stored";
import type { Refusal } from "./studio";

/** Kept for the tab, and sent only in a header, so that no other site's request can carry it. */
export const token = stored("token", "", "sessionStorage");
export const connection = signal<"up" | "down" | "refused">("up");

export class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number) => error instanceof Refused && error.status === status;

type Query = Record<string, string | number | boolean | null | undefined>;

export interface Options {
  query?: Query;
  body?: unknown;
  signal?: AbortSignal;
}

function address(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return given.length > 0 ? `${path}?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}` : path;
}

async function refusal(response: Response): Promise<Refused> {
  const text = await response.text();
  try {
    const { message } = (JSON.parse(text) as Refusal).error;
    if (typeof message === "string") return new Refused(response.status, message);
  } catch {
    // A proxy's answer is not JSON.
  }
  return new Refused(response.status, text.slice(0, 500) || `The server answered ${response.status}.`);
}

export async function send(method: string, path: string, { query, body, signal }: Options = {}): Promise<Response> {
  const headers = new Headers();
  if (token.peek()) headers.set("Authorization", `Bearer ${token.peek()}`);
  if (body !== undefined) {
    headers.set("Content-Type", body instanceof Blob ? "application/octet-stream" : "application/json");
  }
  const payload = body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(address(path, query), { method, headers, signal, body: payload }).catch((error) => {
    if (signal?.aborted) throw error;
    connection.value = "down";
    throw new Error("The server does not answer.");
  });
  // A remote service behind the studio has a token of its own.
  connection.value = response.status === 401 && path.startsWith("/studio/") ? "refused" : "up";
  if (!response.ok) throw await refusal(response);
  return response;
}

export async function request<T>(method: string, path: string, options?: Options): Promise<T> {
  const text = await (await send(method, path, options)).text();
  return JSON.parse(text || "null");
}

export const get = <T>(path: string, query?: Query, signal?: AbortSignal) => request<T>("GET", path, { query, signal });
export const post = <T>(path: string, body?: unknown, signal?: AbortSignal) =>
  request<T>("POST", path, { body, signal });
