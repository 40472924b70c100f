// A responsive chart with a legend and tooltips. Its points can be selected by pointer or keyboard.

import { html, replaceContent, svg } from "../lib/dom.js";
import { createDistinctFormatter, formatEstimate } from "../lib/format.js";
import { drawLegendSymbol, drawPlot } from "./plot.js";
import { clamp } from "./scale.js";

const HIT_RADIUS = 24;
/** @type {Record<string, number>} */
const KEY_OFFSETS = { ArrowRight: 1, ArrowLeft: -1, Home: -Infinity, End: Infinity };

/** @typedef {import("./plot.js").Marker} Marker */

/** @type {(spec: ChartSpec, marker: Marker, markers: Marker[]) => Content} */
function describeMarker({ x, y }, { point, series }, markers) {
  const { interval } = formatEstimate({ mean: point.y, low: point.low ?? null, high: point.high ?? null });
  /** @type {(axis: ChartAxis, key: "x" | "y") => string} */
  const describeCoordinate = (axis, key) =>
    axis.categories?.[point[key]] ??
    `${axis.label}: ${createDistinctFormatter(markers.map((marker) => marker.point[key]))(point[key])}`;
  return [
    point.trial !== undefined && html.strong(`Trial ${point.trial} · ${series.label}`),
    x.label !== "Trial" && html.span(describeCoordinate(x, "x")),
    !Number.isNaN(point.y) && html.span(describeCoordinate(y, "y")),
    interval !== "" && html.span(`95% interval: ${interval}`),
  ];
}

/** @type {(spec: ChartSpec, markers: Marker[]) => Content} */
function createLegend({ series, hasLegend = true }, markers) {
  const visible = hasLegend ? series.filter(({ label, points }) => label && points.length) : [];
  const hasOutliers = markers.some((marker) => marker.isClipped && marker.series.mark !== "line");
  return [
    [...new Map(visible.map((each) => [each.label, each])).values()].map(({ mark, className, label }) =>
      html.li(drawLegendSymbol(mark, className), label),
    ),
    hasOutliers && html.li(drawLegendSymbol("clipped", "muted"), "Off the scale"),
  ];
}

/** Create a chart. `update` replaces its data, and it is drawn again when its width changes. */
export function createChart() {
  const tooltip = html.div({ class: "tooltip", "aria-live": "polite" });
  const highlight = svg.circle({ class: "highlight", r: 0 });
  const canvas = html.div();
  const legend = html.ul({ class: "legend" });
  const plotArea = html.div(
    {
      class: "plot",
      role: "group",
      tabindex: 0,
      onpointermove: (/** @type {PointerEvent} */ event) => activateMarker(findNearestMarker(event)),
      onpointerleave: (/** @type {PointerEvent} */ event) => event.pointerType === "mouse" && activateMarker(),
      onblur: () => activateMarker(),
      onclick: (/** @type {PointerEvent} */ event) => selectMarker(findNearestMarker(event)),
      onkeydown: handleKey,
    },
    canvas,
    tooltip,
  );
  /** @type {ChartSpec} */
  let spec;
  /** @type {Marker[]} */
  let markers = [];
  /** @type {Marker | undefined} */
  let activeMarker;
  let drawnWidth = 0;

  function draw() {
    drawnWidth = plotArea.clientWidth;
    if (!drawnWidth || !spec) return;
    const plot = drawPlot(spec, drawnWidth);
    markers = plot.markers.sort((a, b) => a.left - b.left);
    plot.element.append(highlight);
    canvas.replaceChildren(plot.element);
    replaceContent(legend, createLegend(spec, markers));
    const { x, trial } = activeMarker?.point ?? {};
    activateMarker(markers.find(({ point }) => point.x === x && point.trial === trial));
  }

  /** @param {PointerEvent} event */
  function findNearestMarker({ clientX, clientY }) {
    const { left, top } = plotArea.getBoundingClientRect();
    /** @param {Marker} marker */
    const getDistance = (marker) => Math.hypot(left + marker.left - clientX, top + marker.top - clientY);
    const nearby = markers.filter((marker) => getDistance(marker) < HIT_RADIUS);
    return nearby.sort((a, b) => getDistance(a) - getDistance(b))[0];
  }

  /** @param {Marker} [marker] */
  function activateMarker(marker) {
    if (marker === activeMarker) return;
    activeMarker = marker;
    replaceContent(tooltip, marker && describeMarker(spec, marker, markers));
    plotArea.classList.toggle("selectable", Boolean(spec.onSelect) && marker?.point.trial !== undefined);
    highlight.r.baseVal.value = marker ? 9 : 0;
    if (!marker) return;
    highlight.cx.baseVal.value = marker.left;
    highlight.cy.baseVal.value = marker.top;
    tooltip.style.left = `${clamp(marker.left - tooltip.offsetWidth / 2, 0, drawnWidth - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${marker.top - tooltip.offsetHeight - 14}px`;
  }

  /** @param {Marker} [marker] */
  function selectMarker(marker) {
    activateMarker(marker);
    if (marker?.point.trial !== undefined) spec.onSelect?.(marker.point.trial);
  }

  /** @param {KeyboardEvent} event */
  function handleKey(event) {
    const index = activeMarker ? markers.indexOf(activeMarker) : -1;
    if (event.key === "Enter") selectMarker(activeMarker);
    else if (event.key === "Escape") activateMarker();
    else if (event.key in KEY_OFFSETS)
      activateMarker(markers[clamp(index + KEY_OFFSETS[event.key], 0, markers.length - 1)]);
    else return;
    event.preventDefault();
  }

  // Drawing inside the observer's callback would change the observed size again in the same frame.
  new ResizeObserver(() => plotArea.clientWidth !== drawnWidth && requestAnimationFrame(draw)).observe(plotArea);

  return {
    element: html.div({ class: "chart" }, plotArea, legend),
    hasOutliers: () => markers.some((marker) => marker.isClipped),
    /** @param {ChartSpec} newSpec */
    update(newSpec) {
      spec = newSpec;
      plotArea.dataset.key = spec.description;
      plotArea.ariaLabel = `${spec.description}. The arrow keys move between points${spec.onSelect ? ", and Enter opens one" : ""}.`;
      plotArea.style.height = `${spec.height ?? 280}px`;
      draw();
    },
  };
}

/**
 * Create the element of a chart whose data never changes.
 * @param {ChartSpec} spec
 */
export function createStaticChart(spec) {
  const chart = createChart();
  chart.update(spec);
  return chart.element;
}
