// The recommendation, the advice on stopping, the alternatives and the trials on the front.

import { createCard, createDescriptionList, createHint, createTable } from "../../components/layout.js";
import { createOutcomeColumns, createSettingColumns } from "../../components/trial-columns.js";
import { getStudyPath } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { formatEstimate, formatPercent, MISSING } from "../../lib/format.js";
import { describePoint, getObjectives, hasLimits } from "../../lib/study.js";
import { createTrialButton } from "../trials/dialog.js";
import { createEstimates, createPlaceholder, fetchAnswer } from "./estimates.js";

const MAX_FRONT_ROWS = 200;

/** @type {(context: StudyContext, recommendation: Recommendation) => Content} */
export function describeRecommendation(context, recommendation) {
  const { trial, params, candidate, front, reason } = recommendation;
  if (!params && !candidate) return createPlaceholder(reason);
  const origin =
    trial === null
      ? "These settings have not been tried yet."
      : [
          "These are the settings of ",
          createTrialButton(context, trial, `trial ${trial}`),
          front?.length ? ", a balanced trade-off." : ".",
        ];
  return [
    createEstimates(context.study, recommendation),
    createDescriptionList(describePoint(context.study, recommendation), "settings"),
    createHint(origin, " ", reason),
  ];
}

/** @param {Recommendation} recommendation */
const createStopAdvice = ({ stop }) =>
  stop &&
  html.div(
    { class: stop.recommended ? "notice good" : "notice" },
    html.strong(stop.recommended ? "You can stop here" : "Keep going"),
    stop.reason,
  );

/** @type {(context: StudyContext) => import("../../components/layout.js").Column<{trial: number | null}>} */
const createTrialColumn = (context) => ({
  header: "Trial",
  getCell: ({ trial }) => (trial === null ? MISSING : createTrialButton(context, trial)),
});

/** @type {(context: StudyContext, alternatives: Alternative[]) => HTMLElement} */
function createAlternativeTable(context, alternatives) {
  const { study } = context;
  /** @type {import("../../components/layout.js").Column<Alternative>[]} */
  const estimateColumns = getObjectives(study).map(({ name }) => ({
    header: `${name} (95% interval)`,
    className: "numeric",
    getCell(alternative) {
      const { mean, interval } = formatEstimate(alternative.outcomes?.[name] ?? { mean: null, low: null, high: null });
      return [html.strong(mean), interval !== "" && html.span({ class: "hint" }, ` (${interval})`)];
    },
  }));
  if (hasLimits(study)) {
    estimateColumns.push({
      header: "Meets limits",
      className: "numeric",
      getCell: ({ feasible_probability: probability }) => (probability == null ? MISSING : formatPercent(probability)),
    });
  }
  const columns = [createTrialColumn(context), ...estimateColumns, ...createSettingColumns(study, alternatives)];
  return createTable("Alternatives", columns, alternatives);
}

/** @type {(context: StudyContext, front: Trial[]) => Content} */
function createFrontTable(context, front) {
  const trials = front.toSorted((a, b) => Number(a.value) - Number(b.value)).slice(0, MAX_FRONT_ROWS);
  const columns = [
    createTrialColumn(context),
    ...createOutcomeColumns(context.study, trials),
    ...createSettingColumns(context.study, trials),
  ];
  const count = trials.length < front.length ? ` The first ${trials.length} of ${front.length} are listed.` : "";
  return [
    createHint(`No other trial is estimated to be better than one of these in every objective.${count}`),
    createTable("Trials on the front", columns, trials),
  ];
}

/**
 * @param {StudyContext} context
 * @param {(front: Trial[]) => void} onFront Receives the estimated front of a study with several objectives.
 */
export function createRecommendationPanels(context, onFront) {
  const [body, alternativesBody, frontBody] = [createPlaceholder("Calculating…"), null, null].map((content) =>
    html.div({ class: "stack" }, content),
  );
  const alternativesCard = createCard(
    "Alternatives",
    createHint("The next best settings, if the recommended ones do not suit you."),
    alternativesBody,
  );
  const frontCard = createCard("Trials on the front", frontBody);
  alternativesCard.hidden = true;
  frontCard.hidden = true;

  async function update() {
    /** @type {Recommendation | null} */
    const recommendation = await fetchAnswer(getStudyPath(context.study.name, "recommendation"), body);
    alternativesCard.hidden = !recommendation?.alternatives.length;
    frontCard.hidden = !recommendation?.front?.length;
    if (!recommendation) return;
    if (recommendation.front) onFront(recommendation.front);
    replaceContent(body, describeRecommendation(context, recommendation), createStopAdvice(recommendation));
    replaceContent(alternativesBody, createAlternativeTable(context, recommendation.alternatives));
    replaceContent(frontBody, createFrontTable(context, recommendation.front ?? []));
  }

  return { recommendationCard: createCard("Recommendation", body), alternativesCard, frontCard, update };
}
