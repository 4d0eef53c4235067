import { once } from "node:events";
import { existsSync, symlinkSync } from "node:fs";
import { createServer, get } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { OVERHEAT, READINGS } from "./programs";
import { expect, test } from "./studio";

const MARKUP = "<img id=planted src=x onerror=alert(1)>";

test("text that looks like HTML stays text", async ({ studio, page }) => {
  const isText = async (place: ReturnType<typeof page.locator>) => {
    await expect(place).toContainText(MARKUP);
    await expect(page.locator("#planted")).toHaveCount(0);
  };
  studio.write("heat.flow", `${OVERHEAT}output same = readings | by .sensor | filter(.sensor != "${MARKUP}!")\n`);
  studio.write("heat.csv", READINGS.replaceAll("boiler", MARKUP).replace("warm", MARKUP));
  await studio.open("heat.flow");
  await expect(studio.button("operator filter")).toContainText('"<img id=planted');

  await studio.debug();
  await isText(page.getByRole("grid"));
  await isText(studio.region("Keys"));
  await page.getByRole("grid").getByText(MARKUP).click();
  await isText(page.getByRole("list", { name: "Input events" }));
  await isText(page.getByRole("list", { name: "Emitted" }));
  await page.getByRole("button", { name: "rejects" }).click();
  await isText(page.getByRole("grid", { name: "Rejects" }));

  await studio.show("Deploy");
  await studio.button("Deploy").click();
  await studio.button("Monitor heat").click();
  await studio.button("Send a load").click();
  await studio.submit("Start");
  await isText(studio.region("Stages"));
  await isText(page.getByRole("list", { name: "Latest outputs" }));
});

test("a page from another origin cannot drive the studio, even with its token", async ({ studio, page, context }) => {
  studio.write("heat.flow", OVERHEAT);
  await studio.open("heat.flow");
  expect(page.url()).not.toContain("token");
  const { origin, hash } = new URL(studio.address);
  const authorization = `Bearer ${hash.replace("#token=", "")}`;

  const site = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end(`<iframe src="${studio.address}"></iframe>`),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  const other = await context.newPage();
  await other.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
  site.close();
  expect(
    other
      .frames()
      .map((frame) => frame.url())
      .filter((url) => url.startsWith(origin)),
  ).toEqual([]);

  const attempts = ({ origin, authorization }: { origin: string; authorization: string }) => {
    const headers = { authorization, "content-type": "application/json" };
    const body = JSON.stringify({ text: "# planted", version: null });
    const outcome = (path: string, init: RequestInit) =>
      fetch(origin + path, init).then(
        ({ ok }) => ok,
        () => false,
      );
    return Promise.all([
      outcome("/studio/file?path=heat.flow", { headers }),
      outcome("/studio/file?path=planted.flow", { method: "PUT", headers, body }),
      outcome("/service/v1/programs", { headers }),
      outcome("/studio/samples?name=blind.csv", {
        method: "POST",
        mode: "no-cors",
        credentials: "include",
        body: "a\n1\n",
      }),
    ]);
  };
  expect(await other.evaluate(attempts, { origin, authorization })).toEqual([false, false, false, false]);
  expect(["planted.flow", "samples/blind.csv"].filter((path) => existsSync(join(studio.folder, path)))).toEqual([]);
  // From the studio's own page the same requests work, but for the one that has no token.
  expect(await page.evaluate(attempts, { origin, authorization })).toEqual([true, true, true, false]);

  // A browser would stop some of those itself, so the server's own checks are tried without one.
  const status = (headers: Record<string, string>) =>
    new Promise((resolve) =>
      get(`${origin}/studio/files`, { headers }, (response) => resolve(response.resume().statusCode)),
    );
  expect(await status({ authorization })).toBe(200);
  expect(await status({})).toBe(401);
  expect(await status({ authorization, origin: new URL(other.url()).origin })).toBe(403);
  expect(await status({ authorization, host: "rebound.example" })).toBe(403);
});

test("opens no file outside its folder", async ({ studio, page }) => {
  studio.write("../outside.flow", "event Hidden { n: int }\n");
  symlinkSync("../outside.flow", join(studio.folder, "link.flow"));
  studio.write("a.flow", 'use "../outside.flow"\n\ninput hidden: Hidden\n');
  await studio.open("a.flow");
  await expect(page.getByRole("list", { name: "Problems" })).toContainText("outside.flow");

  for (const path of ["../outside.flow", "link.flow"]) {
    await page.keyboard.press("ControlOrMeta+P");
    await page.keyboard.type(`${path}\n`);
    await expect(studio.dialog.getByRole("alert")).toBeVisible();
    await page.keyboard.press("Escape");
    await expect(studio.editor).not.toContainText("event Hidden");
  }
});
