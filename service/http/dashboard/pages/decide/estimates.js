// Display of the model's estimates.

import { createHint } from "../../components/layout.js";
import { ApiError, getJson, LONG_TIMEOUT_MS } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { formatEstimate, formatPercent } from "../../lib/format.js";
import { describeError } from "../../lib/messages.js";
import { getObjectives, getOutcomes, hasLimits } from "../../lib/study.js";

/**
 * Show each outcome's estimate with its interval, and the probability of meeting the limits.
 * @type {(study: Study, prediction: Prediction) => Content}
 */
export function createEstimates(study, prediction) {
  const outcomes = [...new Set([...getObjectives(study), ...getOutcomes(study)].map(({ name }) => name))];
  const estimates = new Map(Object.entries(prediction.outcomes ?? {}));
  const figures = outcomes.map((name) => {
    const estimate = estimates.get(name);
    if (estimate?.mean == null) return null;
    const { mean, interval } = formatEstimate(estimate);
    return html.div(
      html.dt(name),
      html.dd({ class: "figure" }, mean),
      interval !== "" && html.dd({ class: "hint" }, `95% interval: ${interval}`),
    );
  });
  const probability = prediction.feasible_probability;
  return [
    html.dl({ class: "estimates" }, figures),
    hasLimits(study) &&
      probability != null &&
      createHint("Chance of meeting the limits: ", html.strong(formatPercent(probability))),
  ];
}

/**
 * Fetch an answer that needs a model fit. If the server cannot give it, say so in `container` and return null, so
 * that the rest of the page is unaffected.
 * @template T
 * @param {string} path
 * @param {HTMLElement} container
 * @returns {Promise<T | null>}
 */
export async function fetchAnswer(path, container) {
  try {
    return await getJson(path, LONG_TIMEOUT_MS);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    replaceContent(container, html.p({ class: "error", role: "alert" }, describeError(error).message));
    return null;
  }
}

/** @param {string | null} text */
export const createPlaceholder = (text) => html.p({ class: "empty" }, text ?? "There are too few results so far.");
