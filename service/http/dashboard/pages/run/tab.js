// The Run tab: ask for trials and enter their results.

import { createButton, createSubmitButton } from "../../components/fields.js";
import { createForm, persistDraft } from "../../components/form.js";
import { createActions, createCard, createHint, openDialog, showToast } from "../../components/layout.js";
import { createPointFields } from "../../components/point-fields.js";
import { createResultFields } from "../../components/result-fields.js";
import { post } from "../../lib/api.js";
import { html } from "../../lib/dom.js";
import { deleteDraft } from "../../lib/storage.js";
import { createProgressPanels } from "../decide/progress.js";
import { createAskForm } from "./ask-form.js";
import { createQueue } from "./queue.js";
import { createSheetCard } from "./sheet.js";

/**
 * Open the form for a result at settings that were not asked for.
 * @param {StudyContext} context
 */
function openOwnResultDialog({ study, refresh }) {
  const pointFields = createPointFields(study);
  const result = createResultFields(study, null);
  const draftKey = `${study.study_id}/own-result`;
  const form = createForm(
    async (validator, status) => {
      const changes = { ...pointFields.readChanges(validator), ...result.readChanges(validator) };
      result.validateStatus(validator, status);
      validator.throwIfInvalid();
      /** @type {Trial} */
      const { trial } = await post("tell", { study: study.name, study_id: study.study_id, status, ...changes });
      deleteDraft(draftKey);
      dialog.close();
      showToast(`Saved as trial ${trial}.`);
      await refresh();
    },
    html.h3("Settings"),
    pointFields.element,
    html.h3("Result"),
    result.valueFields,
    result.noteField,
    createActions(createSubmitButton("Save result", "primary", "complete"), createSubmitButton("Failed", "", "failed")),
  );
  persistDraft(form, draftKey);
  const dialog = openDialog("Add your own experiment", form);
}

/** @type {(context: StudyContext) => Tab} */
export function createTab(context) {
  const queue = createQueue(context);
  const progress = createProgressPanels(context);
  const ownResultCard = createCard(
    "Your own experiments",
    createHint("Results at settings that you chose yourself also guide the search."),
    createActions(createButton("Add a result", () => openOwnResultDialog(context))),
  );
  return {
    element: html.div(
      { class: "columns run" },
      html.div({ class: "stack" }, createAskForm(context, queue.showAskedTrials), queue.element),
      html.div({ class: "stack" }, progress.progressCard, createSheetCard(context), ownResultCard),
    ),
    async update() {
      await Promise.all([queue.update(), progress.update()]);
    },
  };
}
