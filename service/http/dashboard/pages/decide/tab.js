// The Decide tab: what to use, how good it is, what matters, and whether to stop.

import { html } from "../../lib/dom.js";
import { createEffectPanels } from "./effects.js";
import { createPredictionCard } from "./prediction.js";
import { createLearningCurvePanel, createProgressPanels } from "./progress.js";
import { createRecommendationPanels } from "./recommendation.js";

/** @type {(context: StudyContext) => Tab} */
export function createTab(context) {
  const progress = createProgressPanels(context);
  const recommendation = createRecommendationPanels(context, progress.setEstimatedFront);
  const effects = createEffectPanels(context);
  const learningCurves = context.study.max_steps ? createLearningCurvePanel(context) : null;
  /** @param {Content[]} cards */
  const createRow = (...cards) => html.div({ class: "columns" }, cards);
  return {
    element: html.div(
      { class: "stack" },
      createRow(recommendation.recommendationCard, progress.frontCard ?? progress.progressCard),
      progress.frontCard && createRow(recommendation.frontCard, progress.progressCard),
      createRow(effects.importanceCard, effects.fitCard),
      effects.curvesCard,
      recommendation.alternativesCard,
      learningCurves?.element,
      createPredictionCard(context),
    ),
    async update() {
      await Promise.all([progress, recommendation, effects, learningCurves].map((panel) => panel?.update()));
    },
  };
}
