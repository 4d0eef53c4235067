const PLAYERS =
  "ada alan barbara charles dennis donald edsger frances grace john ken leslie margaret niklaus radia tony".split(" ");

/** A trivia game as JSON Lines, the same each time. */
export function game(questions: number): string {
  let seed = 2011;
  function below(limit: number): number {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  }
  const records: { stream: string; time: number; [field: string]: string | number }[] = [];
  for (let question = 1; question <= questions; question++) {
    const asked = Date.parse("2011-07-01T09:00:00Z") + 30_000 * (question - 1);
    const correct = 1 + below(4);
    records.push({ stream: "questions", time: asked, question, correct });
    for (const [skill, player] of PLAYERS.entries()) {
      if (below(10) < 2 + (question % 16) / 4) continue;
      const time = asked + 2000 + 10 * below(2000);
      if (below(12) === 0) records.push({ stream: "requests", time: time - 1000, question, player });
      records.push({ stream: "answers", time, question, player, choice: below(24) < skill ? correct : 1 + below(4) });
      if (below(20) === 0) records.push({ stream: "annulments", time: time + 3000, question, player });
    }
  }
  records.sort((a, b) => a.time - b.time);
  return records.map((record) => `${JSON.stringify({ ...record, time: new Date(record.time) })}\n`).join("");
}
