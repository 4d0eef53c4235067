import type { Locator } from "@playwright/test";
import { OVERHEAT, READINGS, TOTALS, trades } from "./programs";
import { expect, type Studio, test } from "./studio";

async function deploy(studio: Studio, version: number, button = "Deploy") {
  await studio.button(button).click();
  await expect(studio.region("Running programs")).toContainText(`version ${version}`);
}

const numberIn = async (figure: Locator) => Number((await figure.locator("strong").innerText()).replaceAll(",", ""));

/** Waits until the program has given more outputs than it has now. */
async function expectProgress(studio: Studio) {
  const outputs = async () =>
    Number((await studio.region("Events").innerText()).match(/gave ([\d,]+)/)?.[1]?.replaceAll(",", ""));
  await expect.poll(outputs).toBeGreaterThan((await outputs()) + 100);
}

test("deploys, and shows first what is kept and what is reset", async ({ studio, page }) => {
  studio.write("heat.flow", OVERHEAT);
  await studio.open("heat.flow");
  const plan = studio.region("Plan");
  await studio.show("Deploy");
  await expect(plan).toContainText("no state to lose");
  await deploy(studio, 1);

  await page.getByLabel("limit").fill("80.0");
  await expect(plan).toContainText(/kept\s*alarms\.Overheat/);
  await deploy(studio, 2);

  await studio.show("Compose");
  await studio.retype(OVERHEAT.replace("by .sensor", "by { .sensor, .celsius }"));
  await studio.show("Deploy");
  await expect(plan).toContainText(/reset\s*alarms\.Overheat/);
  await expect(page.getByLabel("limit")).toHaveValue("80.0");
  await expect(studio.button("Reset and deploy")).toBeDisabled();
  await page.getByLabel("Reset that state").check();
  await deploy(studio, 3, "Reset and deploy");

  await studio.button("Remove heat").click();
  await studio.submit("Remove");
  await expect(studio.region("Running programs")).toContainText("Nothing yet.");
});

test("monitors a load, and raises it", async ({ studio, page }) => {
  studio.write("totals.flow", TOTALS);
  studio.write("totals.csv", trades(3000));
  await studio.open("totals.flow");
  await studio.show("Deploy");
  await deploy(studio, 1);
  await studio.button("Monitor totals").click();
  await studio.button("Send a load").click();
  await studio.submit("Start");
  await expectProgress(studio);

  const stage = studio.region("Stages").getByRole("row", { name: /sliding/ });
  await expect(stage).toContainText(/\d [nµm]?s/);
  await expect(stage.locator(".hot > span").first()).toContainText("S0");
  await expect(studio.region("State")).toContainText("in 50 keys");
  await expect(studio.region("Throughput")).toContainText(/[1-9].* events\/s in/);
  await expect(page.getByRole("list", { name: "Latest outputs" })).toContainText('"symbol":"S0"');

  await studio.button("Raise").click();
  await expect(page.getByRole("status", { name: "Load" })).toContainText("3,000 events/s");
  await studio.button("Stop").click();
  await expect(studio.button("Send a load")).toBeVisible();
});

test("kills a node, and sees the others take over", async ({ studio, page }) => {
  studio.write("totals.flow", TOTALS);
  studio.write("totals.csv", trades(3000));
  await studio.open("totals.flow");
  await studio.show("Deploy");
  await page.getByRole("button", { name: "Local cluster" }).click();
  await studio.submit("Start the cluster");
  await deploy(studio, 1);
  await studio.show("Monitor");
  await studio.button("Send a load").click();
  await studio.submit("Start");
  await expectProgress(studio);

  const primaries = (within: Locator) => within.getByRole("img", { name: /: primary$/ });
  const names = (slices: Locator) => slices.evaluateAll((all) => all.map((slice) => slice.ariaLabel).sort());
  const nodes = page.getByRole("region", { name: /^Node / });
  await expect(nodes).toHaveCount(3);
  const victim = studio.region(
    `${await nodes
      .filter({ has: page.locator(".primary") })
      .first()
      .getAttribute("aria-label")}`,
  );
  const before = await names(primaries(nodes));
  expect(before.length).toBeGreaterThan(1);

  await victim.getByRole("button", { name: "Kill" }).click();
  await expect(victim).toContainText("down");
  await expect(primaries(victim)).toHaveCount(0);
  await expect.poll(() => names(primaries(nodes))).toEqual(before);
  await expect(nodes.getByRole("img", { name: /: (active|passive)$/ })).toHaveCount(before.length);
  await expectProgress(studio);
  expect(await numberIn(studio.region("Rejects"))).toBe(0);

  await victim.getByRole("button", { name: "Start" }).click();
  await expect(victim.getByRole("img").first()).toBeVisible();
});

test("works under `tappet serve`, with a client's token and no folder", async ({ studio, page }) => {
  const token = studio.tappet("token", "add", "alice", "--tokens", "tokens.toml").trim();
  studio.write("secret.flow", OVERHEAT);
  const address = await studio.start("serve", "--state", "state", "--tokens", "tokens.toml");
  await page.goto(address);
  await page.getByLabel("Token").fill("wrong");
  await studio.button("Open the studio").click();
  await expect(page.getByRole("alert")).toContainText("does not accept");
  await page.getByLabel("Token").fill(token);
  await studio.button("Open the studio").click();

  await studio.retype('use "secret.flow"');
  await expect(studio.compiler).toHaveText("1 error");
  await studio.retype(OVERHEAT);
  await studio.show("Debug");
  await studio.drop("heat.csv", READINGS);
  await expect(page.getByRole("grid", { name: "Events of alarms" })).toContainText("boiler");

  await studio.show("Deploy");
  await deploy(studio, 1);
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "text/csv" };
  await expect(
    await page.request.post(new URL("/v1/streams/readings/events", address).href, { headers, data: READINGS }),
  ).toBeOK();
  await studio.show("Monitor");
  await expect(studio.region("Rejects")).toContainText("1 invalid");
  await studio.show("Latest rejects");
  await expect(page.getByRole("list", { name: "Latest rejects" })).toContainText("warm");
  await expect(studio.button("Send a load")).toBeHidden();

  page.on("dialog", (dialog) => dialog.accept());
  await studio.button("Sign out").click();
  await expect(page.getByLabel("Token")).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toMatch(new RegExp(`${token}|Overheat`));
});

test("deploys to a remote service", async ({ studio, page }) => {
  studio.write("heat.flow", OVERHEAT);
  const remote = await studio.start("serve", "--state", "state");
  await studio.open("heat.flow", "--server", remote);
  await studio.show("Deploy");
  await expect(page.getByRole("button", { name: "Remote service" })).toHaveAttribute("aria-pressed", "true");
  await deploy(studio, 1);
  const deployed = await page.request.get(new URL("/v1/programs/heat", remote).href);
  expect(await deployed.json()).toMatchObject({ source: OVERHEAT });
});
