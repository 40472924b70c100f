// Drawing of one chart as SVG.

import { svg } from "../lib/dom.js";
import { createDistinctFormatter } from "../lib/format.js";
import { createScale } from "./scale.js";

const CHARACTER_WIDTH = 6.8;
const MARKER_RADIUS = 3.5;
const DENSE_MARKER_RADIUS = 1.5;
const LANE_HEIGHT = 22;
const MARGIN = { top: 12, right: 14, bottom: 42 };
/** A larger series is drawn as one path of small markers, without overlapping ones. */
const MAX_SEPARATE_MARKERS = 300;

/** @typedef {{left: number, top: number, point: ChartPoint, series: ChartSeries, isClipped: boolean}} Marker */

/** @type {Record<string, (radius: number) => string>} */
const MARKER_PATHS = {
  circle: (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
  cross: (r) => `m${-r} ${-r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`,
  square: (r) => `m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z`,
  diamond: (r) => `m0 ${-2 * r}l${2 * r} ${2 * r}l${-2 * r} ${2 * r}l${-2 * r} ${-2 * r}z`,
  clipped: (r) => `m0 ${-1.5 * r}l${1.5 * r} ${2.5 * r}h${-3 * r}z`,
  line: (r) => `m${-2 * r} 0h${4 * r}`,
};

/** @param {string} mark */
const isLine = (mark) => mark === "line" || mark === "steps";

/** @type {(mark: string, className: string) => SVGElement} */
export const drawLegendSymbol = (mark, className) =>
  svg.svg(
    { width: 16, height: 16, "aria-hidden": "true", class: className },
    svg.path({
      class: isLine(mark) ? "line" : `marker ${mark}`,
      d: `M8 8${MARKER_PATHS[isLine(mark) ? "line" : mark](MARKER_RADIUS)}`,
    }),
  );

/** @type {(text: string, length: number) => string} */
const truncateText = (text, length) => (text.length > length ? `${text.slice(0, Math.max(length - 1, 1))}…` : text);

/** @type {(axis: ChartAxis, ticks: number[], maxLength: number) => string[]} */
function formatTicks({ categories }, ticks, maxLength) {
  const formatDistinct = createDistinctFormatter(ticks);
  return ticks.map((tick) => (categories ? truncateText(categories[tick], maxLength) : formatDistinct(tick)));
}

/**
 * Compute the scales, the tick labels and the plot area in pixels.
 * @param {ChartSpec} spec
 * @param {number} width
 */
function computeLayout({ x, y, series, height = 280 }, width) {
  const points = series.flatMap((each) => each.points);
  const xValues =
    x.values ?? points.flatMap((point) => (y.categories ? [point.low ?? NaN, point.high ?? NaN] : point.x));
  const xScale = createScale(x, xValues, Math.max(2, Math.round(width / 90)));
  const yScale = createScale(y, y.values ?? points.map((point) => point.y), Math.round(height / 55));
  const yLabels = formatTicks(y, yScale.ticks, Math.floor(width / 3 / CHARACTER_WIDTH));
  const left = (y.label ? 30 : 12) + CHARACTER_WIDTH * Math.max(2, ...yLabels.map((label) => label.length));
  const right = width - MARGIN.right;
  const axisTop = height - MARGIN.bottom;
  const bottom = axisTop - (points.some((point) => Number.isNaN(point.y)) ? LANE_HEIGHT : 0);
  return {
    ...{ width, height, left, right, bottom, axisTop, xScale, yScale, yLabels },
    xLabels: formatTicks(x, xScale.ticks, 12),
    getLeft: (/** @type {number} */ value) => Math.round(10 * (left + xScale.toFraction(value) * (right - left))) / 10,
    getTop: (/** @type {number} */ value) =>
      Number.isNaN(value)
        ? bottom + LANE_HEIGHT / 2
        : Math.round(10 * (bottom - yScale.toFraction(value) * (bottom - MARGIN.top))) / 10,
  };
}

/** @typedef {ReturnType<typeof computeLayout>} Layout */

/** @type {(spec: ChartSpec, layout: Layout) => SVGElement} */
function drawAxes(spec, { left, right, bottom, axisTop, height, xScale, yScale, xLabels, yLabels, getLeft, getTop }) {
  const middle = (MARGIN.top + bottom) / 2;
  return svg.g(
    { class: "axes" },
    yScale.ticks.map((tick, index) => [
      svg.path({ class: "grid", d: `M${left} ${getTop(tick)}H${right}` }),
      svg.text({ class: "y-tick", x: left - 8, y: getTop(tick) + 4, "text-anchor": "end" }, yLabels[index]),
    ]),
    svg.path({ class: "axis", d: `M${left} ${axisTop}H${right}` }),
    xScale.ticks.map((tick, index) => [
      svg.path({ class: "axis", d: `M${getLeft(tick)} ${axisTop}v4` }),
      svg.text({ x: getLeft(tick), y: axisTop + 17, "text-anchor": "middle" }, xLabels[index]),
    ]),
    svg.text({ class: "title", x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, spec.x.label),
    svg.text(
      { class: "title", transform: `translate(12 ${middle}) rotate(-90)`, "text-anchor": "middle" },
      spec.y.label,
    ),
  );
}

/** @type {(series: ChartSeries, layout: Layout) => Content} */
function drawLine({ points, mark }, { getLeft, getTop }) {
  const commands = points.map(({ x, y }, index) =>
    index > 0 && mark === "steps" ? `H${getLeft(x)}V${getTop(y)}` : `${index ? "L" : "M"}${getLeft(x)} ${getTop(y)}`,
  );
  const outline = points[0]?.low !== undefined && [
    ...points.map(({ x, high = NaN }) => `${getLeft(x)},${getTop(high)}`),
    ...points.toReversed().map(({ x, low = NaN }) => `${getLeft(x)},${getTop(low)}`),
  ];
  return [
    outline && svg.polygon({ class: "band", points: outline.join(" ") }),
    svg.path({ class: "line", d: commands.join("") + (points.length === 1 ? "h0" : "") }),
  ];
}

/** @type {(series: ChartSeries, markers: Marker[], layout: Layout) => Content} */
function drawMarkers({ mark }, markers, { getLeft }) {
  /** @type {(marker: Marker, radius: number) => string} */
  const getPath = ({ left, top, isClipped }, radius) =>
    `M${left} ${top}${isClipped ? MARKER_PATHS.clipped(MARKER_RADIUS) : MARKER_PATHS[mark](radius)}`;
  if (markers.length > MAX_SEPARATE_MARKERS) {
    const visible = new Map(markers.map((marker) => [(marker.left >> 1) * 4096 + (marker.top >> 1), marker]));
    return svg.path({
      class: `marker dense ${mark}`,
      d: [...visible.values()].map((each) => getPath(each, DENSE_MARKER_RADIUS)).join(""),
    });
  }
  return markers.map((marker) => {
    const { low, high, trial } = marker.point;
    return [
      low !== undefined && svg.path({ class: "whisker", d: `M${getLeft(low)} ${marker.top}H${getLeft(high ?? low)}` }),
      svg.path({ class: `marker ${mark}`, d: getPath(marker, MARKER_RADIUS), "data-trial": trial }),
    ];
  });
}

/**
 * Draw `spec` at `width` pixels. Returns the element, and the position of each point that has a tooltip.
 * @type {(spec: ChartSpec, width: number) => {element: SVGSVGElement, markers: Marker[]}}
 */
export function drawPlot(spec, width) {
  const layout = computeLayout(spec, width);
  const { height, xScale, yScale, getLeft, getTop } = layout;
  const layers = spec.series.map((series) => {
    const hasTooltips = series.mark !== "steps" && series.className !== "reference";
    const markers = (hasTooltips ? series.points : []).map((point) => {
      const isClipped = !xScale.contains(point.x) || !(Number.isNaN(point.y) || yScale.contains(point.y));
      return { left: getLeft(point.x), top: getTop(point.y), point, series, isClipped };
    });
    const content = isLine(series.mark) ? drawLine(series, layout) : drawMarkers(series, markers, layout);
    return { markers, element: svg.g({ class: series.className }, content) };
  });
  const element = svg.svg(
    { width, height, role: "img", "aria-label": spec.description },
    drawAxes(spec, layout),
    layers.map((layer) => layer.element),
  );
  return { element, markers: layers.flatMap((layer) => layer.markers) };
}
