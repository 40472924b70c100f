// Questions to the model: the result at typed settings, and the best settings with some held fixed.

import { createSubmitButton } from "../../components/fields.js";
import { createForm, persistDraft } from "../../components/form.js";
import { createActions, createCard, createHint } from "../../components/layout.js";
import { createPointFields } from "../../components/point-fields.js";
import { getJson, getStudyPath, LONG_TIMEOUT_MS, post } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { createEstimates, createPlaceholder } from "./estimates.js";
import { describeRecommendation } from "./recommendation.js";

/** @param {StudyContext} context */
export function createPredictionCard(context) {
  const { name, study_id: studyId, pool } = context.study;
  const pointFields = createPointFields(context.study);
  const output = html.div({ class: "stack", role: "status" });

  /** @type {(point: import("../../components/point-fields.js").PointChanges) => Promise<Content>} */
  async function predictOutcomes(point) {
    /** @type {{predictions: Prediction[], reason: string | null}} */
    const { predictions, reason } = await post(getStudyPath(name, "predict"), { points: [point] });
    return predictions[0]?.mean == null ? createPlaceholder(reason) : createEstimates(context.study, predictions[0]);
  }

  /** @type {(fixed?: Record<string, Scalar>) => Promise<Content>} */
  async function recommendRemaining(fixed) {
    const path = getStudyPath(name, "recommendation", { fixed: JSON.stringify(fixed) });
    return describeRecommendation(context, await getJson(path, LONG_TIMEOUT_MS));
  }

  const form = createForm(
    async (validator, action) => {
      replaceContent(output);
      const point = pointFields.readChanges(validator, action === "recommend");
      validator.throwIfInvalid();
      replaceContent(
        output,
        await (action === "recommend" ? recommendRemaining(point.params) : predictOutcomes(point)),
      );
    },
    pointFields.element,
    createActions(
      createSubmitButton("Predict", "primary"),
      !pool && createSubmitButton("Find the best for the empty fields", "", "recommend"),
    ),
  );
  persistDraft(form, `${studyId}/prediction`);
  // An answer must not stay beside settings that it does not belong to.
  form.addEventListener("input", () => replaceContent(output));
  return createCard("What if", createHint("See what the model expects. Nothing is saved."), form, output);
}
