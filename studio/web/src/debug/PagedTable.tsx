// A table of any length: only the rows in view exist, and only the page around them has been fetched.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Page } from "../api/debug";
import { Problem } from "../ui/Notice";
import { useLoad } from "../ui/useLoad";
import { useSize } from "../ui/useSize";

const ROW_HEIGHT = 26;
const PAGE_ROWS = 100;
/** Browsers limit an element's height. Past this, a pixel of scrolling is worth more. */
const SCROLL_MAX = 8_000_000;
const COLUMN_CHARACTERS_MAX = 48;

export interface Column {
  name: string;
  hint?: string;
  numeric?: boolean;
}

interface Props<Row> {
  label: string;
  columns: Column[];
  /** Changes when there may be more rows. */
  revision: number;
  load: (offset: number, limit: number, signal: AbortSignal) => Promise<Page<Row>>;
  cells: (row: Row) => string[];
  isCurrent: (row: Row) => boolean;
  /** A row to bring into view. */
  reveal?: { index: number };
  empty: string;
  onPick: (row: Row) => void;
}

export function PagedTable<Row>({
  label,
  columns,
  revision,
  load,
  cells,
  isCurrent,
  reveal,
  empty,
  onPick,
}: Props<Row>) {
  const ref = useRef<HTMLDivElement>(null);
  const { height } = useSize(ref);
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState(0);
  const memory = useRef({ scrolledTo: 0, widths: [] as number[] }).current;

  const fits = Math.max(1, Math.floor(height / ROW_HEIGHT) - 1);
  const offset = Math.max(0, Math.floor(top / PAGE_ROWS) - 1) * PAGE_ROWS;
  const { value: page, error } = useLoad([offset, revision], (signal) => load(offset, 4 * PAGE_ROWS, signal));
  const total = page?.total ?? 0;
  const lastTop = Math.max(0, total - fits);
  const range = Math.min(lastTop * ROW_HEIGHT, SCROLL_MAX);
  const rowAt = (index: number) => page?.rows[index - page.offset];

  function scrollTo(row: number) {
    const first = Math.max(0, Math.min(row, lastTop));
    setTop(first);
    if (!ref.current) return;
    ref.current.scrollTop = lastTop && (first / lastTop) * range;
    memory.scrolledTo = ref.current.scrollTop;
  }
  function onScroll() {
    const position = ref.current?.scrollTop ?? 0;
    if (position !== memory.scrolledTo) setTop(range && Math.min(lastTop, Math.round((position / range) * lastTop)));
    memory.scrolledTo = position;
  }
  function moveTo(wanted: number, margin: number) {
    const index = Math.max(0, Math.min(wanted, total - 1));
    setCursor(index);
    if (index < top) scrollTo(index - margin);
    else if (index >= top + fits) scrollTo(index - fits + 1 + margin);
  }
  // biome-ignore lint/correctness/useExhaustiveDependencies: scrolling away must not bring the row back
  useLayoutEffect(() => reveal && moveTo(reveal.index, Math.floor(fits / 3)), [reveal, total > 0]);

  function onKeyDown(event: KeyboardEvent) {
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: fits, PageUp: -fits, Home: -total, End: total }[event.key];
    const row = rowAt(cursor);
    if (by !== undefined) moveTo(cursor + by, 0);
    else if (event.key === "Enter" && row) onPick(row);
    else return;
    event.preventDefault();
  }

  const shown = Array.from({ length: Math.max(0, Math.min(fits, total - top)) }, (_, place) => {
    const row = rowAt(top + place);
    return { index: top + place, row, texts: row ? cells(row) : columns.map(() => "") };
  });
  // Columns only grow, so that they do not shake while the table scrolls.
  memory.widths = columns.map((_, column) =>
    Math.min(
      COLUMN_CHARACTERS_MAX,
      Math.max(memory.widths[column] ?? 0, ...shown.map(({ texts }) => texts[column]?.length ?? 0)),
    ),
  );
  return (
    <div ref={ref} class="paged" onScroll={onScroll}>
      <div style={{ height: `${height + range}px` }}>
        <table
          // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: a grid is a table that takes the keyboard
          role="grid"
          aria-label={label}
          aria-rowcount={total + 1}
          aria-activedescendant={`row-${cursor}`}
          tabIndex={0}
          onKeyDown={onKeyDown}
        >
          <thead>
            <tr>
              {columns.map(({ name, hint, numeric }, column) => (
                <th
                  key={column}
                  title={hint}
                  class={numeric ? "number" : ""}
                  style={{ minWidth: `${(memory.widths[column] ?? 0) * 7.2 + 20}px` }}
                >
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map(({ index, row, texts }) => (
              <tr
                key={index}
                id={`row-${index}`}
                class={index === cursor ? "cursor" : ""}
                aria-rowindex={index + 2}
                aria-selected={row !== undefined && isCurrent(row)}
                onClick={() => {
                  setCursor(index);
                  if (row) onPick(row);
                }}
              >
                {texts.map((text, column) => (
                  <td
                    key={column}
                    class={columns[column]?.numeric ? "number" : ""}
                    title={text.length > COLUMN_CHARACTERS_MAX ? text : undefined}
                  >
                    {text}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        <Problem error={error} />
        {page?.total === 0 && <p class="none">{empty}</p>}
      </div>
    </div>
  );
}
