import { signal } from "@preact/signals";
import { get, request } from "../api/client";
import type { FileEntry, Listing, Sample, Session } from "../api/studio";
import { bytes } from "../ui/format";

export const session = signal<Session | undefined>(undefined);
export const hasFolder = () => session.value?.mode === "studio";

export const listing = signal<Listing>({ files: [], cut_short: false });
export const filesOf = (kind: FileEntry["kind"]) => listing.value.files.filter((file) => file.kind === kind);

export async function listFiles() {
  listing.value = await get<Listing>("/studio/files");
}

export async function uploadSample(file: File): Promise<Sample> {
  const most = session.value?.limits.sample_bytes ?? 0;
  if (file.size > most) throw new Error(`${file.name} has ${bytes(file.size)}, and a sample may have ${bytes(most)}.`);
  const sample = await request<Sample>("POST", "/studio/samples", { query: { name: file.name }, body: file });
  await listFiles();
  return sample;
}
