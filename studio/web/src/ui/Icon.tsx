const PATHS = {
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5l3.2 3L13 4.5",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7a3.5 3.5 0 010 7H7",
  redo: "M10.5 3l3 3-3 3M13.5 6h-7a3.5 3.5 0 000 7H9",
  play: "M4.5 2.8v10.4L13 8z",
  stop: "M4 4h8v8H4z",
  next: "M6 3.5L10.5 8 6 12.5",
  previous: "M10 3.5L5.5 8l4.5 4.5",
  down: "M4 6l4 4 4-4",
  forward: "M3.5 3.5L8 8l-4.5 4.5M8.5 3.5L13 8l-4.5 4.5",
  backward: "M12.5 3.5L8 8l4.5 4.5M7.5 3.5L3 8l4.5 4.5",
  first: "M4 3.5v9M12 3.5L7.5 8l4.5 4.5",
  last: "M12 3.5v9M4 3.5L8.5 8 4 12.5",
  file: "M4 1.8h5l3.5 3.5v8.9H4zM9 1.8v3.7h3.5",
  upload: "M8 10.5v-8M4.8 5.5L8 2.3l3.2 3.2M2.5 10.5v3h11v-3",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  sun: "M8 5.3a2.7 2.7 0 100 5.4 2.7 2.7 0 000-5.4M8 1.3v1.2M8 13.5v1.2M1.3 8h1.2M13.5 8h1.2M3.3 3.3l.8.8M11.9 11.9l.8.8M3.3 12.7l.8-.8M11.9 4.1l.8-.8",
  moon: "M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7z",
  keyboard: "M1.5 4h13v8h-13zM4.3 6.7h.1M6.8 6.7h.1M9.2 6.7h.1M11.6 6.7h.1M5 9.5h6",
  error: "M8 2a6 6 0 100 12A6 6 0 008 2M6 6l4 4M10 6l-4 4",
  warning: "M8 2.2l6.3 11.1H1.7zM8 6.5v3M8 11.4v.1",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9M10.5 10.5l3 3",
  dot: "M8 4.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2M8 4.8V8l2.2 1.4",
  graph: "M5.5 2h5v3h-5zM1.5 11h5v3h-5zM9.5 11h5v3h-5zM8 5v3M4 11V8h8v3",
  pulse: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  server: "M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.1M5 11.25h.1",
  flask: "M6 2h4M6.7 2v4.3L3 13.5h10L9.3 6.3V2M4.7 10.5h6.6",
  tidy: "M2.5 3.5h11M6 6.5h7.5M6 9.5h5M2.5 12.5h8",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 015 0v2",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7M10.5 5l3 3-3 3",
  code: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
