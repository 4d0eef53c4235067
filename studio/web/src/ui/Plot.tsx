import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { colour, isDark } from "../shell/theme";
import { useSize } from "./useSize";

export interface Series {
  label: string;
  /** The name of a colour of the theme. */
  colour: string;
  look: "line" | "faint" | "area" | "bars";
  values: (number | null)[];
}

interface Props {
  label: string;
  /** In seconds since 1970. */
  times: number[];
  series: Series[];
  format: (value: number) => string;
  /** Whether the values are amounts, so that the axis starts at zero. */
  fromZero: boolean;
  /** A time to draw a line at. */
  mark?: number;
  onPick?: (index: number) => void;
}

const FONT = '11px "Studio Sans", sans-serif';

function clockText(time: number, spacing: number, span: number): string {
  const text = new Date(time * 1000).toISOString();
  if (spacing >= 86400) return text.slice(0, 10);
  return text.slice(span > 86400 ? 5 : 11, spacing < 1 ? 23 : spacing < 60 ? 19 : 16).replace("T", " ");
}

function seriesOptions({ colour: name, look }: Series): uPlot.Series {
  const stroke = colour(name);
  const tint = (alpha: number) => stroke.replace("rgb(", "rgba(").replace(")", `, ${alpha})`);
  if (look === "bars")
    return { fill: tint(0.75), width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ size: [0.8, 12, 1] }) };
  if (look === "area") return { stroke, fill: tint(0.1), width: 1.5, points: { show: false } };
  if (look === "faint") return { stroke: tint(0.4), width: 1, spanGaps: true, points: { show: false } };
  // A lone value has no line to show it.
  const show = (plot: uPlot, index: number) =>
    [...(plot.data[index] ?? [])].filter((value) => value !== null).length < 40;
  return { stroke, width: 1.5, spanGaps: true, points: { show, size: 4, fill: stroke } };
}

function options(props: () => Props, onHover: (index: number | undefined) => void): uPlot.Options {
  const axis = { font: FONT, stroke: colour("muted"), ticks: { show: false }, gap: 4 };
  const markColour = colour("warn");
  function drawMark(plot: uPlot) {
    const { mark } = props();
    if (mark === undefined) return;
    plot.ctx.fillStyle = markColour;
    plot.ctx.fillRect(
      plot.valToPos(mark, "x", true) - uPlot.pxRatio / 2,
      plot.bbox.top,
      1.5 * uPlot.pxRatio,
      plot.bbox.height,
    );
  }
  const range: uPlot.Range.Function = (_, least, most) =>
    props().fromZero ? [0, most > 0 ? most * 1.15 : 1] : uPlot.rangeNum(least ?? 0, most ?? 1, 0.1, true);
  // A little room at both ends, so that the first and last bars are whole.
  const span: uPlot.Range.Function = (_, first, last) => [
    first - ((last - first) / 200 || 1),
    last + ((last - first) / 200 || 1),
  ];
  const times: uPlot.Axis.Values = (_plot, ticks, _axis, _space, spacing) =>
    ticks.map((tick) => clockText(tick, spacing, (ticks.at(-1) ?? 0) - (ticks[0] ?? 0)));
  return {
    width: 0,
    height: 0,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
    scales: { x: { range: span }, y: { range } },
    axes: [
      { ...axis, size: 22, space: 70, grid: { show: false }, values: times },
      {
        ...axis,
        size: 54,
        space: 24,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map(props().format),
      },
    ],
    series: [{}, ...props().series.map(seriesOptions)],
    hooks: { draw: [drawMark], setCursor: [(plot) => onHover(plot.cursor.idx ?? undefined)] },
  };
}

export function Plot(props: Props) {
  const { label, times, series, format } = props;
  const ref = useRef<HTMLDivElement>(null);
  const size = useSize(ref);
  const latest = useRef(props);
  latest.current = props;
  const [plot, setPlot] = useState<uPlot>();
  const [hovered, setHovered] = useState<number>();
  const look = `${isDark.value} ${series.map((each) => each.look + each.colour)}`;

  // biome-ignore lint/correctness/useExhaustiveDependencies: a plot reads its colours only when it is made
  useLayoutEffect(() => {
    const made = new uPlot(
      options(() => latest.current, setHovered),
      undefined,
      ref.current ?? undefined,
    );
    made.over.addEventListener("pointerdown", ({ offsetX }) => latest.current.onPick?.(made.posToIdx(offsetX)));
    setPlot(made);
    return () => made.destroy();
  }, [look]);
  useLayoutEffect(() => {
    if (size.width > 0) plot?.setSize(size);
  }, [plot, size]);
  useLayoutEffect(() => {
    if (plot?.series.length === series.length + 1) plot.setData([times, ...series.map(({ values }) => values)]);
  }, [plot, times, series]);

  const time = hovered === undefined ? undefined : times[hovered];
  return (
    <figure class="plot" aria-label={label}>
      <div ref={ref} />
      {hovered !== undefined && time !== undefined && (
        <figcaption>
          <span class="muted">{clockText(time, 1, 0)} UTC</span>
          {series.map(({ label, values }) => {
            const value = values[hovered];
            return (
              <span key={label}>
                {label} <strong>{value == null ? "–" : format(value)}</strong>
              </span>
            );
          })}
        </figcaption>
      )}
    </figure>
  );
}
