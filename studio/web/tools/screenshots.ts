// Remakes the pictures in docs/images: `scripts/test-studio --screenshots`.

import { join } from "node:path";
import { expect, REPOSITORY, test } from "../tests/studio";
import { game } from "./game";

const picture = (name: string) => ({ path: join(REPOSITORY, "docs/images", name), animations: "disabled" as const });

test.use({ viewport: { width: 1440, height: 900 } });

test("the trivia game, composed and debugged", async ({ studio, page }) => {
  studio.copy("bench-debs2011/trivia.flow");
  studio.write("trivia.jsonl", game(120));
  await studio.open("trivia.flow");
  await expect(studio.button("machine Ledger")).toBeVisible();
  await page.locator(".cm-scroller").evaluate((scroller) => scroller.scrollTo(0, scroller.scrollHeight));
  await expect(studio.editor.getByText("output").last()).toBeInViewport();
  await page.screenshot(picture("studio-compose.png"));

  await page.emulateMedia({ colorScheme: "dark" });
  await studio.debug();
  await page.getByRole("navigation").getByRole("button", { name: "hints" }).click();
  await page
    .getByRole("grid", { name: "Events of hints" })
    .getByRole("row")
    .nth(9)
    .getByText(/^[a-z]+$/)
    .click();
  await expect(page.getByRole("list", { name: "Input events" })).toBeVisible();
  await expect(studio.region("Step")).toHaveAttribute("aria-busy", "false");
  await page.screenshot(picture("studio-debug.png"));
});
