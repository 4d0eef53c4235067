import { TOTALS, trades } from "./programs";
import { expect, test } from "./studio";

test("shows a Byzantine group's votes and synchronisations, and a replica that is lost", async ({ studio }) => {
  studio.write("totals.flow", TOTALS.replace("sliding(10s", "tumbling(1s"));
  studio.write("trades.csv", trades(20));
  studio.tappet("trust", "init", "--setting", "clock=replay", "--setting", "span_max=36500d");
  const replicas = [1, 2, 3, 4].map((number) => studio.spawn("trust", "replica", "--name", `replica${number}`));
  await studio.open("totals.flow", "--group", "group.toml");
  await studio.show("Monitor");
  const group = studio.region("Byzantine group");
  await expect(group.getByText("up", { exact: true })).toHaveCount(4);
  const cell = (column: number) => group.getByRole("row", { name: "replica1" }).getByRole("cell").nth(column);
  const [votes, synchronisations] = [cell(2), cell(3)];
  await expect(synchronisations).toHaveText("0");

  studio.tappet("trust", "deploy", "totals.flow", "--timeout", "2m");
  studio.spawn("trust", "consume", "totals");
  // The replicas get different events, so their votes differ.
  studio.spawn("trust", "produce", "totals.flow", "--input", "trades.csv", "--last", "--faulty", "scatter");
  await expect(votes).toHaveText(/^[1-9]/);
  await expect(synchronisations).toHaveText(/^[1-9]/);

  replicas[3]?.kill("SIGKILL");
  await expect(group.getByRole("row", { name: "replica4" })).toContainText("down");
});
