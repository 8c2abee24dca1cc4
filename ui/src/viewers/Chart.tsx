// A chart of one quantity: a line, dots with intervals, and a level to reach.
import { scaleLinear } from "d3-scale";
import { useLayoutEffect, useRef, useState } from "react";
import "./viewers.css";

export interface Point {
  x: number;
  y: number;
}

export interface Dot extends Point {
  low?: number | null;
  high?: number | null;
  title: string;
  className: string;
}

interface ChartProps {
  label: string;
  line: Point[];
  dots?: Dot[];
  level?: number;
  formatX: (x: number) => string;
  /** Ticks fall on round multiples of this. */
  unitX?: number;
  /** A line of self-reported numbers is dashed and grey. */
  selfReported?: boolean;
  /** The span of y to show. Dots outside it sit hollow on its edge. By default it holds everything. */
  range?: number[];
  height: number;
}

const MARGIN = { top: 10, right: 16, bottom: 22, left: 48 };

function extent(values: number[]) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = low === high ? Math.abs(low) / 10 || 1 : 0;
  return [low - room, high + room];
}

export function Chart({ label, line, dots = [], level, formatX, unitX = 1, selfReported, range, height }: ChartProps) {
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  const points = [...line, ...dots];
  const right = width - MARGIN.right;
  const x = scaleLinear([0, Math.max(1, ...points.map(({ x }) => x))], [MARGIN.left, right]);
  const y = scaleLinear(extent(range ?? points.map(({ y }) => y)), [height - MARGIN.bottom, MARGIN.top])
    .nice(4)
    .clamp(true);
  const units = scaleLinear().domain(x.domain().map((end) => end / unitX));
  const ticksX = units
    .ticks(width / 110)
    .filter(Number.isInteger)
    .map((tick) => tick * unitX);
  const [bottom = 0, top = 0] = y.domain();
  const formatY = y.tickFormat(4, Math.max(Math.abs(bottom), Math.abs(top)) >= 1e5 ? "~s" : undefined);

  return (
    <div ref={frame} className="chart" style={{ height }}>
      {width > 0 && (
        <svg role="img" aria-label={label} width={width} height={height}>
          {y.ticks(4).map((tick) => (
            <g key={tick} transform={`translate(0 ${y(tick)})`}>
              <line className="grid" x1={MARGIN.left} x2={right} />
              <text x={MARGIN.left - 8} dy="0.32em" textAnchor="end">
                {formatY(tick)}
              </text>
            </g>
          ))}
          {ticksX.map((tick) => (
            <text key={tick} x={x(tick)} y={height - 4} textAnchor={x(tick) > right - 20 ? "end" : "middle"}>
              {formatX(tick)}
            </text>
          ))}
          {level !== undefined && <line className="level" x1={MARGIN.left} x2={right} y1={y(level)} y2={y(level)} />}
          <polyline
            className={selfReported ? "self-reported" : undefined}
            points={line.map((point) => `${x(point.x)},${y(point.y)}`).join(" ")}
          />
          {dots.map((dot, index) => (
            <g key={index} className={`dot ${dot.className}`} transform={`translate(${x(dot.x)} 0)`}>
              <title>{dot.title}</title>
              <line y1={y(dot.low ?? dot.y)} y2={y(dot.high ?? dot.y)} />
              <circle className={dot.y < bottom || dot.y > top ? "off-scale" : undefined} cy={y(dot.y)} r={3.5} />
            </g>
          ))}
        </svg>
      )}
    </div>
  );
}
