// Builds `dist`, which the binary embeds. With `--check`, changes nothing and fails if `dist` is not what it would build.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

type Files = Map<string, Uint8Array>;

const FONTS = {
  "sans.woff2": ["@fontsource-variable/inter", "files/inter-latin-wght-normal.woff2"],
  "mono.woff2": ["@fontsource-variable/jetbrains-mono", "files/jetbrains-mono-latin-wght-normal.woff2"],
} as const;

function readFolder(folder: string): Files {
  return new Map(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
}

/** The licence of each package that ships. The lock file also lists those that another has built into itself. */
function licences(): Uint8Array {
  const lock: { packages: Record<string, { version: string; dev?: boolean }> } = JSON.parse(
    readFileSync("package-lock.json", "utf8"),
  );
  const shipped = Object.entries(lock.packages).filter(([folder, { dev }]) => folder !== "" && !dev);
  const sections = shipped.map(([folder, { version }]) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${folder} has no licence file`);
    const text = readFileSync(join(folder, file), "utf8").replaceAll("\r\n", "\n").trim();
    return `${"=".repeat(80)}\n${folder.split("node_modules/").at(-1)} ${version}\n\n${text}\n`;
  });
  return Buffer.from(["The studio's page contains these packages.\n", ...sections].join("\n"));
}

async function bundle(): Promise<Files> {
  const { outputFiles } = await build({
    entryPoints: [
      { in: "src/main.tsx", out: "studio" },
      { in: "src/styles/index.css", out: "studio" },
    ],
    outdir: "dist",
    write: false,
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome123", "firefox120", "safari17.5"],
    external: ["*.woff2"],
    legalComments: "none",
    banner: { js: "/*! The licences of the packages in this file are in licenses.txt. */" },
  });
  const files = readFolder("static");
  for (const file of outputFiles) files.set(basename(file.path), file.contents);
  for (const [name, path] of Object.entries(FONTS)) files.set(name, readFileSync(join("node_modules", ...path)));
  return files.set("licenses.txt", licences());
}

const built = await bundle();
if (process.argv.includes("--check")) {
  const committed = readFolder("dist");
  const stale = [...new Set([...built.keys(), ...committed.keys()])].filter((name) => {
    const [fresh, old] = [built.get(name), committed.get(name)];
    return !fresh || !old || Buffer.compare(fresh, old) !== 0;
  });
  if (stale.length > 0) {
    console.error(`dist does not match its source (${stale.join(", ")}): run \`npm run build\` in studio/web`);
    process.exit(1);
  }
} else {
  rmSync("dist", { recursive: true, force: true });
  mkdirSync("dist");
  for (const [name, contents] of built) writeFileSync(join("dist", name), contents);
}
