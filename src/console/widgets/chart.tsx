import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import type { Load } from '../data/load.ts';

export interface ChartProps {
  readonly title: string;
  readonly trail: readonly Load[];
  readonly used: (load: Load) => number;
  /** Drawn dashed. Zero is no limit. */
  readonly limit?: (load: Load) => number;
  readonly format: (value: number) => string;
  /** The least top of the axis, so that noise does not fill the chart. */
  readonly floor: number;
  /** The steps that the axis may take, where decimal ones would look odd. */
  readonly steps?: number[];
}

const HEIGHT = 130;
const LEAST_SPAN_S = 30;
const [USED, LIMIT, INK, GRID] = ['#2f7ed8', '#d9480f', '#848d97', '#848d9733'];

function optionsFor({ format, floor, steps }: ChartProps): uPlot.Options {
  const axis = { stroke: INK, grid: { stroke: GRID, width: 1 }, ticks: { show: false } };
  const clock = (_: uPlot, times: number[]): string[] =>
    times.map((s) => new Date(s * 1000).toLocaleTimeString('en-GB'));
  return {
    width: 0,
    height: HEIGHT,
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: {
        range(_, first, last) {
          // Before the first point there are no times to go by.
          const end = last || Date.now() / 1000;
          return [Math.min(first || end, end - LEAST_SPAN_S), end];
        },
      },
      y: { range: (_, _least, most) => [0, Math.max(floor, most * 1.15)] },
    },
    axes: [
      { ...axis, size: 24, space: 90, values: clock },
      { ...axis, size: 62, space: 24, ...(steps && { incrs: steps }), values: (_, ticks) => ticks.map(format) },
    ],
    series: [
      {},
      { stroke: USED, fill: `${USED}22`, width: 2, points: { show: false } },
      { stroke: LIMIT, dash: [6, 4], width: 1.5, points: { show: false } },
    ],
  };
}

export function Chart(props: ChartProps): JSX.Element {
  const { title, trail, used, limit, format } = props;
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  useEffect(() => {
    const element = frame.current as HTMLDivElement;
    const made = new uPlot(optionsFor(props), [[], [], []], element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, []);
  useEffect(() => {
    plot.current?.setData([trail.map(({ atS }) => atS), trail.map(used), trail.map((load) => limit?.(load) || null)]);
  }, [trail]);
  const last = trail.at(-1);
  return (
    <figure>
      <figcaption>
        {title} <strong>{last && format(used(last))}</strong>
        {last && limit && <span class="limit">{limit(last) ? ` of ${format(limit(last))}` : ', no limit'}</span>}
      </figcaption>
      <div ref={frame} />
    </figure>
  );
}
