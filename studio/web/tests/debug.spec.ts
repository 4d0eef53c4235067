import { OVERHEAT, READINGS, TOTALS, trades } from "./programs";
import { expect, type Studio, test } from "./studio";

async function debugOverheat(studio: Studio) {
  studio.write("heat.flow", OVERHEAT);
  studio.write("heat.csv", READINGS);
  await studio.open("heat.flow");
  await studio.debug();
}

test("steps through an alert, and saves it as a test", async ({ studio, page }) => {
  await debugOverheat(studio);
  const step = studio.region("Step");
  await page.getByRole("grid", { name: "Events of alarms" }).getByText("boiler").click();
  await expect(step).toContainText("Timers are due.");
  await expect(studio.button("state done")).toHaveAttribute("aria-current", "true");

  const causes = page.getByRole("list", { name: "Input events" }).getByRole("button");
  await expect(causes).toContainText([/boiler.*95\.5/, /boiler.*99\.5/]);
  await expect(page.getByRole("list", { name: "Input events" })).not.toContainText("pump");

  await causes.first().click();
  await expect(studio.button("state Hot")).toHaveAttribute("aria-current", "true");
  await expect(step.getByLabel("Transitions tried")).toContainText(/true.*95\.5 > 90/);
  await expect(step.getByLabel("Timers")).toContainText("2024-05-06 09:06:00");

  await studio.button("Step forward").click();
  await expect(step).toContainText("pump");
  await studio.button("Step forward").click();
  await expect(step.getByLabel("Transitions tried")).toContainText(/false.*99\.5 <= 90/);
  await expect(step.getByLabel("Variables")).toHaveText(/peak\s*95\.5 99\.5/);
  await studio.button("Step back").click();
  await expect(step.getByRole("heading", { name: "Step 2" })).toBeVisible();

  await studio.button("Save as test").click();
  await studio.submit("Add to the program", { Name: "the boiler" });
  await studio.button("Run tests").click();
  await expect(page.getByRole("list", { name: "Tests" })).toHaveText(/the boiler\s*passed/);
  expect(await studio.save("heat.flow")).toMatch(/test "the boiler" \{.*expect alarms \{[^}]*peak: 99\.5/s);
  studio.tappet("test", "heat.flow");
});

test("breaks on a state, a key and an output, in both directions", async ({ studio, page }) => {
  await debugOverheat(studio);
  const visits = async (button: string, ...steps: number[]) => {
    for (const step of steps) {
      await studio.button(button).click();
      await expect(page.getByLabel("Step number")).toHaveValue(`${step}`);
    }
  };
  const breakOn = async (fields: Record<string, string>) => {
    for (const old of await studio
      .region("Breakpoints")
      .getByRole("button", { name: /^Remove/ })
      .all())
      await old.click();
    await studio.button("Add a breakpoint").click();
    await studio.submit("Add breakpoint", fields);
  };
  await breakOn({ "A state is entered": "alarms.Overheat → Hot" });
  await visits("Continue", 1, 2);
  await studio.button("Continue").click();
  await expect(page.getByText("No breakpoint matches after this step.")).toBeVisible();

  await breakOn({ "The key is": "fan" });
  await visits("Continue", 6);
  await visits("Continue backwards", 0);

  await breakOn({ "A stream has an event": "alarms" });
  await visits("Continue", 5);
});

test("says why a key gave no alert, and shows every stream and the rejects", async ({ studio, page }) => {
  await debugOverheat(studio);
  await studio.region("Keys").getByRole("button", { name: "fan" }).click();
  await expect(page.getByText("This key has no event here.")).toBeVisible();
  await expect(page.getByRole("list", { name: "Stages" })).toContainText("2 in, 2 ignored, 0 out");
  await expect(page.getByRole("list", { name: "Turns", exact: true })).toContainText(/ignored: not 21\.5 > 90/);
  await studio.button("Drop the key").click();

  const streams = page.getByRole("navigation", { name: "Streams" });
  await streams.getByRole("button", { name: "rejects" }).click();
  await expect(page.getByRole("grid", { name: "Rejects" })).toContainText(/heat\.csv:8.*warm/);
  await page.getByRole("grid").getByText("invalid").click();
  await expect(studio.region("Reject")).toContainText("celsius");

  await streams
    .getByRole("button", { name: /^readings/ })
    .first()
    .click();
  await expect(page.getByRole("grid").getByRole("row")).toHaveCount(1 + 6);
  await page.getByLabel("Plot", { exact: true }).selectOption("celsius");
  const plot = page.getByRole("figure", { name: "celsius over time" });
  const area = plot.locator(".u-over");
  await area.click({ position: { x: ((await area.boundingBox())?.width ?? 0) - 1, y: 20 } });
  await expect(plot).toContainText("mean 21.5");
  await expect(page.getByLabel("Step number")).toHaveValue("6");
});

test("keeps a million events out of the page, and reaches any of them", async ({ studio, page }) => {
  studio.write("large.flow", TOTALS.replace(/\| by.*/, "| filter(.price % 250000 == 249999)"));
  studio.write("large.csv", trades(1_000_000));
  let largestAnswer = 0;
  page.on("response", (response) => {
    if (response.url().includes("/studio/"))
      largestAnswer = Math.max(largestAnswer, Number(response.headers()["content-length"] ?? 0));
  });
  await studio.open("large.flow");
  await studio.debug();
  await expect(page.getByRole("status", { name: "Run" })).toHaveText("1,000,000 events");

  await page
    .getByRole("navigation", { name: "Streams" })
    .getByRole("button", { name: /^trades/ })
    .first()
    .click();
  const table = page.getByRole("grid", { name: "Events of trades" });
  await expect(table).toHaveAttribute("aria-rowcount", "1000001");
  await table.press("End");
  await expect(table.getByRole("row").last()).toContainText("999999");
  await page
    .locator(".paged")
    .evaluate((scroller) => scroller.scrollTo(0, (scroller.scrollHeight - scroller.clientHeight) / 2));
  await expect(table.getByText("500000", { exact: true })).toBeVisible();

  await page.getByLabel("Step number").fill("700000");
  await expect(table.getByRole("row", { selected: true })).toContainText("700000");
  await studio.button("Continue").click();
  await expect(studio.region("Step")).toContainText(/price:\s749999/);

  expect(await page.locator("*").count()).toBeLessThan(1000);
  expect(largestAnswer).toBeGreaterThan(0);
  expect(largestAnswer).toBeLessThan(200_000);
});
