import { OVERHEAT, READINGS, TOTALS } from "./programs";
import { expect, type Studio, test } from "./studio";

async function addStep(studio: Studio, operator: string, fields: Record<string, string>) {
  await studio.button("Step").click();
  await studio.dialog.getByRole("option", { name: operator, exact: true }).click();
  await studio.submit("Add step", fields);
}

test("builds a pipeline by clicking, from a dropped file", async ({ studio, page }) => {
  await studio.open("new.flow");
  await studio.drop("readings.csv", READINGS.replace(/.*warm\n/, ""));
  await expect(studio.dialog).toContainText("celsius: float");
  await studio.submit("Add to the program");

  await studio.button("input readings").click();
  await addStep(studio, "filter", { test: ".celsius > 50.0" });
  await addStep(studio, "by", { key: ".sensor" });
  await addStep(studio, "sliding", { span: "1h", summary: "{ count: count() }" });
  await studio.button("Output").click();
  await studio.submit("Add output", { Name: "hot" });

  await studio.button("operator filter").click();
  await page.getByRole("form", { name: "Inspector" }).getByLabel("test").fill(".celsius > 92.0");
  await studio.button("Apply").click();
  await expect(studio.editor).toContainText("filter(.celsius > 92.0)");
  await expect(studio.compiler).toHaveText("No problems");

  await studio.save("new.flow");
  expect(studio.tappet("run", "new.flow", "--input", "samples/readings.csv").trim().split("\n")).toEqual([
    '{"time":"2024-05-06T09:01:00Z","sensor":"boiler","count":1}',
    '{"time":"2024-05-06T09:03:00Z","sensor":"boiler","count":2}',
  ]);
});

test("connects by dragging, removes and undoes, and the comments stay", async ({ studio, page }) => {
  const program = `event E { time: time, n: int }

input old: E  # the first feed
input new: E

# Only the large ones.
output large = old | filter(.n > 5) | throttle(1m)
`;
  studio.write("a.flow", program);
  await studio.open("a.flow");
  await studio.button("input new").hover();
  await studio.button("Add after new").dragTo(studio.button("operator filter"));
  await expect(studio.editor).toContainText("large = new | filter");

  await studio.checked();
  await studio.button("operator throttle").click();
  await page.keyboard.press("Delete");
  await expect(studio.button("operator throttle")).toBeHidden();
  expect(await studio.save("a.flow")).toBe(
    program.replace("old | filter(.n > 5) | throttle(1m)", "new | filter(.n > 5)"),
  );

  await studio.button("Undo").click();
  await expect(studio.button("operator throttle")).toBeVisible();
  await studio.button("Undo").click();
  expect(await studio.save("a.flow")).toBe(program);
});

test("adds a state and a transition, and edits a guard", async ({ studio, page }) => {
  studio.write("a.flow", OVERHEAT);
  await studio.open("a.flow");
  await studio.button("machine Overheat").dblclick();
  await studio.button("State").click();
  await studio.submit("Add state", { Name: "Broken" });
  await expect(page.getByRole("list", { name: "Problems" })).toContainText("Broken");

  await studio.button("Transition").click();
  await studio.submit("Add transition", { From: "Normal", Guard: "reading.celsius < -200.0", To: "Broken" });
  await studio.button("on reading if reading.celsius < -200.0").click();
  await page.getByLabel("Guard").fill("reading.celsius < -273.0");
  await studio.button("Apply").click();
  await expect(studio.button("on reading if reading.celsius < -273.0")).toBeVisible();

  const text = await studio.save("a.flow");
  expect(text).toMatch(/state Normal \{[^}]*\}\s*on reading if reading.celsius < -273.0 -> Broken\n/);
  expect(text).toContain("# Warns of a sensor that stays hot.");
  studio.tappet("check", "a.flow");
});

test("offers the machines of a used file", async ({ studio }) => {
  studio.write(
    "heat.flow",
    OVERHEAT.replace(/^input[\s\S]*/m, "")
      .replace("param limit = 90.0", "")
      .replaceAll("limit", "90.0"),
  );
  studio.write("a.flow", 'use "heat.flow"\n\ninput readings: Reading\n\noutput alarms = readings | by .sensor\n');
  await studio.open("a.flow");
  await studio.button("by .sensor").click();
  await addStep(studio, "Overheat", {});
  await expect(studio.editor).toContainText("readings | by .sensor | Overheat()");
  await expect(studio.compiler).toHaveText("No problems");
});

test("shows an error and fixes it, completes a field, and gives a type on hover", async ({ studio, page }) => {
  // The offsets after the comment differ between bytes, characters and UTF-16.
  const program = `# 🔥 é\n${OVERHEAT}`;
  studio.write("a.flow", program.replace("by .sensor", "by .sensro"));
  await studio.open("a.flow");
  await expect(studio.compiler).toHaveText("1 error");
  await expect(page.locator(".cm-lintRange-error")).toHaveText(/^\.?sensro$/);
  await studio.button("Fix").click();
  await expect(studio.compiler).toHaveText("No problems");
  expect(await studio.save("a.flow")).toBe(program);

  await studio.editor.focus();
  await page.keyboard.press("ControlOrMeta+End");
  await page.keyboard.type("output high = alarms | filter(.pe");
  await page.getByRole("option", { name: /^peak/ }).click();
  await page.keyboard.type(" > 95.0)");
  await expect(studio.button("output high")).toBeVisible();
  await expect(studio.compiler).toHaveText("No problems");

  await studio.editor.getByText("Reading", { exact: true }).last().hover();
  await expect(page.locator(".cm-tooltip-hover")).toContainText("celsius: float");
});

test("keeps an unsaved edit over a reload, and never overwrites a changed file unasked", async ({ studio, page }) => {
  studio.write("a.flow", OVERHEAT.replaceAll("\n", "\r\n"));
  await studio.open("a.flow");
  await studio.retype(OVERHEAT.replace("90.0", "80.0"));
  page.once("dialog", (dialog) => dialog.accept());
  await page.reload();
  await expect(studio.editor).toContainText("limit = 80.0");

  studio.write("a.flow", "# Someone else's.\n");
  await page.keyboard.press("ControlOrMeta+S");
  await expect(page.getByText("a.flow has changed on disk")).toBeVisible();
  expect(studio.read("a.flow")).toBe("# Someone else's.\n");
  await studio.button("Overwrite it").click();
  await expect(studio.button("Saved")).toBeVisible();
  expect(studio.read("a.flow")).toBe(OVERHEAT.replace("90.0", "80.0").replaceAll("\n", "\r\n"));
});

test("fits the trivia game's pipeline without overlaps, and pans and zooms it", async ({ studio, page }) => {
  studio.copy("bench-debs2011/trivia.flow");
  await studio.open("trivia.flow");
  const boxes = () =>
    page.locator(".node").evaluateAll((nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON() as DOMRect));
  await expect(studio.button("machine Ledger")).toBeVisible();
  const fitted = await boxes();
  expect(fitted).toHaveLength(23);
  const overlap = (a: DOMRect, b: DOMRect) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  expect(fitted.filter((a) => fitted.some((b) => a !== b && overlap(a, b)))).toEqual([]);
  for (const node of await page.locator(".node").all()) await expect(node).toBeInViewport({ ratio: 0.99 });

  await studio.button("Zoom in").click();
  await expect.poll(async () => (await boxes())[0]?.width).toBeCloseTo(1.25 * (fitted[0]?.width ?? 0), 1);
  const zoomed = await boxes();
  await page.keyboard.press("ArrowLeft");
  await expect.poll(async () => (await boxes())[0]?.left).toBeGreaterThan(zoomed[0]?.left ?? 0);
  await studio.button("Fit").click();
  await expect.poll(boxes).toEqual(fitted);
});

test("declares inputs and a machine by forms, and merges streams", async ({ studio, page }) => {
  await studio.open("a.flow");
  await studio.button("Describe an input").click();
  await studio.submit("Add input", { Name: "north", "Event type": "Tick", Fields: "time: time, tags: map<text, int>" });
  for (const name of ["south", "west"]) {
    await studio.button("Input").click();
    await studio.submit("Add input", { Name: name, "Event type": "Tick" });
  }
  await studio.button("Machine").click();
  await studio.submit("Add machine", { Name: "Echo" });
  await studio.button("Transition").click();
  await studio.submit("Add transition", { Action: "emit tick" });

  await studio.show("Pipeline");
  await studio.button("input north").click();
  await studio.button("Step").click();
  await studio.dialog.getByRole("option", { name: "merge", exact: true }).click();
  await studio.dialog.locator(".parameters select").selectOption("south");
  await studio.submit("Add step");
  await page.getByLabel("Also reads").selectOption("west");
  await expect(studio.editor).toContainText("merge(south, west)");
  await studio.checked();
  await addStep(studio, "Echo", {});
  await studio.button("Output").click();
  await studio.submit("Add output", { Name: "all" });
  await expect(studio.compiler).toHaveText("No problems");
  await studio.save("a.flow");
  studio.tappet("fmt", "--check", "a.flow");
});

test("formats, and follows a name into the library", async ({ studio, page }) => {
  studio.write("a.flow", TOTALS.replace("trades | by", "trades|by"));
  await studio.open("a.flow");
  await studio.button("Format").click();
  await expect(studio.editor).toContainText("trades | by");
  await studio.editor.getByText("sliding").click({ modifiers: ["ControlOrMeta"] });
  await expect(studio.editor).toContainText("machine sliding");
  await expect(studio.button("Read only")).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
  await expect(page.getByRole("list", { name: "Problems" })).toBeHidden();
});

test("says that the server has gone, and keeps the text", async ({ studio, page }) => {
  await studio.open("a.flow");
  await studio.stop();
  await studio.editor.pressSequentially("# Still here.");
  await expect(page.getByText("Your edits are kept")).toBeVisible();
  await expect(studio.editor).toHaveText("# Still here.");
});
