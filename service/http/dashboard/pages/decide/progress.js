// The charts that need no model: progress, the Pareto front and learning curves.

import { createChart } from "../../charts/chart.js";
import { createFrontSpec, createLearningCurveSpec, createProgressSpec } from "../../charts/results.js";
import { createCheckbox, createField, createSelect } from "../../components/fields.js";
import { createCard, createHint } from "../../components/layout.js";
import { getJson, getStudyPath } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { formatReading } from "../../lib/format.js";
import { getObjectives } from "../../lib/study.js";
import { createTrialButton, openTrialDialog } from "../trials/dialog.js";

const CURVE_COUNT = 100;

/**
 * Create a card with a chart, a select if there are several `views`, and a switch that includes outliers.
 * @param {StudyContext} context
 * @param {string} title
 * @param {string[]} views
 * @param {(viewIndex: number, isFullRange: boolean) => ChartSpec} createSpec
 */
function createChartCard(context, title, views, createSpec) {
  const chart = createChart();
  const viewSelect = createSelect(
    "view",
    views.map((label, index) => [String(index), label]),
    "0",
    { onchange: draw },
  );
  const fullRangeInput = createCheckbox("fullRange", false, { onchange: draw });
  const fullRangeField = createField("Include outliers in the scale", fullRangeInput);
  const emptyHint = html.p({ class: "empty" }, "There is no result yet.");
  const controls = html.div({ class: "filters" }, views.length > 1 && createField("Show", viewSelect), fullRangeField);
  const body = html.div({ class: "stack", hidden: true }, chart.element, controls);
  emptyHint.hidden = true;

  function draw() {
    const spec = createSpec(Math.max(viewSelect.selectedIndex, 0), fullRangeInput.checked);
    emptyHint.hidden = spec.series.some(({ points }) => points.length);
    body.hidden = !emptyHint.hidden;
    chart.update({ ...spec, onSelect: (trial) => openTrialDialog(context, trial) });
    fullRangeField.hidden = !(chart.hasOutliers() || fullRangeInput.checked);
    controls.hidden = fullRangeField.hidden && views.length < 2;
  }

  return { element: createCard(title, emptyHint, body), draw };
}

/**
 * Create the cards of the progress and of the front, which share one request. The latter is null with one objective.
 * @param {StudyContext} context
 */
export function createProgressPanels(context) {
  const names = getObjectives(context.study).map(({ name }) => name);
  const pairs = names.flatMap((first, index) => names.slice(index + 1).map((second) => [first, second]));
  /** @type {Progress} */
  let progress;
  /** @type {number[] | undefined} */
  let estimatedFront;
  const getProgress = () => ({ ...progress, front: estimatedFront ?? progress.front });
  const progressViews = pairs.length ? [...names, "Hypervolume (all objectives)"] : names;
  const progressCard = createChartCard(context, "Progress", progressViews, (index, isFullRange) =>
    createProgressSpec(context.study, getProgress(), names[index] ?? null, isFullRange),
  );
  const frontViews = pairs.map((pair) => pair.join(" and "));
  const frontCard = createChartCard(context, "Trade-offs", frontViews, (index, isFullRange) =>
    createFrontSpec(getProgress(), pairs[index], isFullRange),
  );
  const bestReading = createHint();
  progressCard.element.append(bestReading);

  async function update() {
    progress = await getJson(getStudyPath(context.study.name, "progress"));
    const { best } = context.study;
    bestReading.hidden = !best;
    replaceContent(
      bestReading,
      best && [
        "Best reading: ",
        html.strong(formatReading(best.value)),
        " in ",
        createTrialButton(context, best.trial, `trial ${best.trial}`),
      ],
    );
    drawCharts();
  }

  function drawCharts() {
    progressCard.draw();
    if (pairs.length) frontCard.draw();
  }

  /**
   * Mark the model's front in place of that of the readings, which under noise consists of lucky ones.
   * @param {Trial[]} front
   */
  function setEstimatedFront(front) {
    estimatedFront = front.map(({ trial }) => trial);
    if (progress) drawCharts();
  }

  return {
    progressCard: progressCard.element,
    frontCard: pairs.length ? frontCard.element : null,
    update,
    setEstimatedFront,
  };
}

/** @type {(context: StudyContext) => Tab} */
export function createLearningCurvePanel(context) {
  /** @type {{curves: LearningCurve[]}} */
  let reply;
  const card = createChartCard(context, "Learning curves", [], (_, isFullRange) =>
    createLearningCurveSpec(context.study, reply.curves, isFullRange),
  );
  card.element.append(createHint(`The latest ${CURVE_COUNT} trials that reported steps, and the best one.`));
  return {
    element: card.element,
    async update() {
      reply = await getJson(getStudyPath(context.study.name, "curves", { limit: CURVE_COUNT }));
      card.draw();
    },
  };
}
