/** Plain text, in which backticks mark code. */
export function Prose({ text }: { text: string }) {
  return (
    <p class="prose">{text.split("`").map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece))}</p>
  );
}
