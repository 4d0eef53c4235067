import { READINGS } from "./programs";
import { expect, test } from "./studio";

test("composes, debugs and deploys without a mouse", async ({ studio, page }) => {
  const { keyboard } = page;
  const press = async (...keys: string[]) => {
    for (const key of keys) await keyboard.press(key);
  };
  studio.write("other.flow", "");
  studio.write("heat.csv", READINGS);
  await studio.open("other.flow");

  await press("ControlOrMeta+P");
  await keyboard.type("heat\n");
  await expect(page).toHaveTitle(/^heat\.flow/);
  await press("Alt+E");
  await keyboard.insertText("event R { time: time, sensor: text, celsius: float }\ninput readings: R\n");
  await expect(studio.button("input readings")).toBeVisible();

  await press("Alt+G", "Enter", "a");
  await keyboard.type("filt\n");
  await expect(studio.dialog.getByLabel("test")).toBeFocused();
  await keyboard.type(".celsius > 92.0\n");
  await expect(studio.dialog).toBeHidden();
  await expect(studio.button("input readings")).toBeFocused();
  await press("o");
  await keyboard.type("hot\n");
  await expect(studio.dialog).toBeHidden();
  expect(await studio.save("heat.flow")).toMatch(/readings\s*\| filter\(\.celsius > 92\.0\)/);

  await press("Alt+2");
  await expect(page.getByRole("status", { name: "Run" })).toHaveText("6 events");
  const step = page.getByLabel("Step number");
  await press("ArrowRight", "ArrowRight");
  await expect(step).toHaveValue("2");
  await press("Shift+ArrowRight");
  await expect(step).toHaveValue("3");

  const tabTo = async (target: ReturnType<typeof page.locator>) => {
    await expect(target).toBeEnabled();
    for (
      let presses = 0;
      presses < 40 && !(await target.evaluate((element) => element === document.activeElement));
      presses++
    ) {
      await press("Tab");
    }
    await expect(target).toBeFocused();
  };
  await tabTo(page.getByRole("grid"));
  await press("Home", "Enter");
  await expect(studio.region("Causes")).toContainText("95.5");

  await press("Alt+3");
  await tabTo(studio.button("Deploy"));
  await press("Enter");
  await expect(studio.region("Running programs")).toContainText("version 1");

  await press("?");
  await expect(page.getByRole("dialog", { name: "Keyboard" })).toBeVisible();
  await press("Escape");
  await expect(studio.dialog).toBeHidden();
});

test("follows the system's theme until another is chosen", async ({ studio, page }) => {
  await studio.open("a.flow");
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)?.[0]) < 128);
  expect(await isDark()).toBe(false);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect.poll(isDark).toBe(true);
  await studio.button("Light theme").click();
  await page.reload();
  await studio.checked();
  expect(await isDark()).toBe(false);
});
