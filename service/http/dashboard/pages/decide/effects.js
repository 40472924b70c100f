// Parameter importance, effect curves, and the model's fit.

import { createStaticChart } from "../../charts/chart.js";
import { computeExtent } from "../../charts/scale.js";
import { createButton, createField, createSelect } from "../../components/fields.js";
import { createCard, createHint } from "../../components/layout.js";
import { getStudyPath } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { createDistinctFormatter, formatNumber, formatPercent } from "../../lib/format.js";
import { getObjectives, getOutcomes, listSettings } from "../../lib/study.js";
import { openTrialDialog } from "../trials/dialog.js";
import { createPlaceholder, fetchAnswer } from "./estimates.js";

const INITIAL_BAR_COUNT = 12;
const INITIAL_CURVE_COUNT = 6;
const MAX_CATEGORIES = 12;
const CATEGORY_HEIGHT = 22;

/** @param {Effect[]} effects */
const createImportanceList = (effects) =>
  html.dl(
    { class: "importance" },
    effects.map(({ name, importance }) => {
      const bar = html.span({ class: "bar" });
      bar.style.width = `${(100 * importance) / (effects[0].importance || 1)}%`;
      return html.div(html.dt(name), html.dd(html.span({ class: "track" }, bar), formatPercent(importance)));
    }),
  );

/** @param {Effect} effect */
function describeNearOptimalRange({ near_optimal_range: range }) {
  if (range?.values?.length) {
    const omittedCount = range.values.length - MAX_CATEGORIES;
    return `Near the best: ${range.values.slice(0, MAX_CATEGORIES).join(", ")}${omittedCount > 0 ? ` and ${omittedCount} more` : ""}`;
  }
  if (range?.low == null) return "";
  const formatDistinct = createDistinctFormatter([range.low, range.high]);
  return `Near the best: ${[...new Set([formatDistinct(range.low), formatDistinct(range.high)])].join(" to ")}`;
}

/**
 * Describe a choice's values as rows with intervals. Of many values, only the best are shown.
 * @type {(effect: Effect, outcome: Outcome, valueAxis: ChartAxis) => ChartSpec}
 */
function createChoiceSpec({ name, curve }, { direction, target }, valueAxis) {
  /** @param {number} mean */
  const getCost = (mean) => (target != null ? Math.abs(mean - target) : direction === "maximize" ? -mean : mean);
  const ranked = curve.toSorted((a, b) => getCost(a.mean) - getCost(b.mean));
  const rows = (curve.length > MAX_CATEGORIES ? ranked.slice(0, MAX_CATEGORIES) : curve).toReversed();
  return {
    description: `${valueAxis.label} by ${name}`,
    x: valueAxis,
    y: { label: "", categories: rows.map(({ value }) => String(value)), isFullRange: true },
    height: Math.max(190, 60 + CATEGORY_HEIGHT * rows.length),
    series: [
      {
        label: name,
        className: "best",
        mark: "circle",
        points: rows.map(({ mean, low, high }, y) => ({ x: mean, y, low, high })),
      },
    ],
  };
}

/** @type {(effect: Effect, parameter: Parameter | undefined, valueAxis: ChartAxis) => ChartSpec} */
const createCurveSpec = ({ name, curve }, parameter, valueAxis) => ({
  description: `${valueAxis.label} by ${name}`,
  x: { label: name, isLog: parameter?.log, isInteger: parameter?.type === "int", isFullRange: true },
  y: valueAxis,
  height: 190,
  series: [
    {
      label: name,
      className: "best",
      mark: "line",
      points: curve.map(({ value, mean, low, high }) => ({ x: Number(value), y: mean, low, high })),
    },
  ],
});

/**
 * Create one chart per parameter. They share the outcome's scale, so that their slopes can be compared.
 * @type {(study: Study, outcome: Outcome, effects: Effect[]) => HTMLElement}
 */
function createCurveGrid(study, outcome, effects) {
  const parameters = new Map(listSettings(study).map(({ label, parameter }) => [label, parameter]));
  const values = effects.flatMap(({ curve }) => curve.flatMap(({ low, high }) => [low, high]));
  const valueAxis = { label: outcome.name, values, isFullRange: true };
  const figures = effects.map((effect) => {
    const parameter = parameters.get(effect.name);
    const isChoice = parameter?.type === "choice";
    const spec = isChoice
      ? createChoiceSpec(effect, outcome, valueAxis)
      : createCurveSpec(effect, parameter, valueAxis);
    const isTruncated = isChoice && effect.curve.length > MAX_CATEGORIES;
    const title = effect.name + (isTruncated ? ` (${MAX_CATEGORIES} of ${effect.curve.length} values)` : "");
    return html.div(
      html.h3(title),
      createHint(describeNearOptimalRange(effect)),
      createStaticChart({ ...spec, hasLegend: false }),
    );
  });
  return html.div({ class: "chart-grid" }, figures);
}

/** @type {(context: StudyContext, fit: ModelFit) => Content} */
function describeFit(context, { r_squared: rSquared, coverage, noise, points }) {
  const values = points.flatMap(({ observed, predicted }) => [observed, predicted]);
  const statistics = [
    ["Variation explained", formatPercent(Math.max(rSquared, 0))],
    ["Inside the 95% interval", formatPercent(coverage)],
    ["Noise of a reading", noise ? `± ${formatNumber(noise, 2)}` : "none"],
  ];
  const chart = createStaticChart({
    description: "Measured against predicted results",
    x: { label: "Predicted", values },
    y: { label: "Measured", values },
    height: 230,
    hasLegend: false,
    onSelect: (trial) => openTrialDialog(context, trial),
    series: [
      {
        label: "",
        className: "reference",
        mark: "line",
        points: computeExtent(values).map((value) => ({ x: value, y: value })),
      },
      {
        label: "Result",
        className: "result",
        mark: "circle",
        points: points.map(({ trial, observed, predicted }) => ({ x: predicted, y: observed, trial })),
      },
    ],
  });
  return [
    createHint("Each result is predicted from the other trials. The closer to the line, the better."),
    html.dl(
      { class: "estimates small" },
      statistics.map(([label, text]) => html.div(html.dt(label), html.dd({ class: "figure" }, text))),
    ),

    chart,
  ];
}

/** @param {StudyContext} context */
export function createEffectPanels(context) {
  const outcomes = getOutcomes(context.study);
  const outcomeOptions = outcomes.map(({ name }) => [name, name]);
  const outcomeSelect = createSelect("outcome", outcomeOptions, getObjectives(context.study)[0].name, {
    onchange: () => context.refresh({ force: true }),
  });
  const [importanceBody, fitBody, curvesBody] = [1, 2, 3].map(() =>
    html.div({ class: "stack" }, createPlaceholder("Calculating…")),
  );
  const outcomeField = outcomes.length > 1 && html.div({ class: "filters" }, createField("Outcome", outcomeSelect));
  const { pool } = context.study;
  const curvesCard = createCard("Effect of each parameter", curvesBody);
  let isExpanded = false;
  let shownSignature = "";

  /** @type {(reply: Effects, outcome: Outcome) => void} */
  function showEffects(reply, outcome) {
    const effects = reply.parameters.toSorted((a, b) => b.importance - a.importance);
    // A forbidden value of a choice has no estimate.
    const curves = effects
      .map((effect) => ({ ...effect, curve: effect.curve.filter(({ mean }) => mean !== null) }))
      .filter(({ curve }) => curve.length);
    /** @type {(total: number, initialCount: number) => Content} */
    const createToggleButton = (total, initialCount) =>
      total > initialCount &&
      createButton(isExpanded ? "Show fewer" : `Show all ${total}`, toggleExpanded, {
        class: "link",
        "data-key": "toggle",
      });
    function toggleExpanded() {
      isExpanded = !isExpanded;
      showEffects(reply, outcome);
    }
    replaceContent(
      importanceBody,
      effects.length
        ? [
            createHint(`Each parameter's share of the variation in ${outcome.name} over all allowed settings.`),
            reply.reason && html.p({ class: "notice warning" }, reply.reason),
            createImportanceList(effects.slice(0, isExpanded ? Infinity : INITIAL_BAR_COUNT)),
            createToggleButton(effects.length, INITIAL_BAR_COUNT),
          ]
        : createPlaceholder(reply.reason),
    );
    curvesCard.hidden = !curves.length;
    replaceContent(
      curvesBody,
      createHint("One parameter varies while the others stay at the recommendation. Bands and bars are 95% intervals."),
      createCurveGrid(context.study, outcome, curves.slice(0, isExpanded ? Infinity : INITIAL_CURVE_COUNT)),
      createToggleButton(curves.length, INITIAL_CURVE_COUNT),
    );
    replaceContent(fitBody, reply.fit ? describeFit(context, reply.fit) : createPlaceholder(reply.reason));
  }

  async function update() {
    const outcome = outcomes[outcomeSelect.selectedIndex];
    /** @type {Effects | null} */
    const reply = await fetchAnswer(getStudyPath(context.study.name, "effects", { outcome: outcome.name }), fitBody);
    const signature = JSON.stringify(reply);
    if (reply && signature !== shownSignature) showEffects(reply, outcome);
    if (!reply) replaceContent(importanceBody, createPlaceholder("Not available."));
    curvesCard.hidden ||= !reply;
    shownSignature = signature;
  }

  curvesCard.hidden = true;
  return {
    importanceCard: pool ? null : createCard("Which parameters matter", outcomeField, importanceBody),
    fitCard: createCard("How well the model fits", pool && outcomeField, fitBody),
    curvesCard,
    update,
  };
}
