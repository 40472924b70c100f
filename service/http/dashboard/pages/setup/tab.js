// The Set up tab: the study's definition, and what can be done with the study as a whole.

import { createButton, createField, createInput, createSubmitButton } from "../../components/fields.js";
import { createActionButton, createForm } from "../../components/form.js";
import { createActions, createCard, createHint, openDialog, showToast } from "../../components/layout.js";
import { deleteStudy, downloadFile, getStudyPath, post } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";
import { countTrials, getPageUrl, hasScope } from "../../lib/study.js";
import { createCandidatePanel } from "./candidates.js";
import { openImportDialog } from "./import-dialog.js";
import { createDefinitionCards } from "./summary.js";

/** @param {Study} study */
function openDeleteDialog({ name, counts }) {
  const nameInput = createInput("name");
  const form = createForm(
    async (validator) => {
      if (nameInput.value.trim() !== name.trim()) validator.addError("name", `Type “${name}” to delete it.`);
      validator.throwIfInvalid();
      await deleteStudy(name);
      location.hash = "";
      showToast(`Deleted ${name}.`);
    },
    html.p(
      `This deletes the study and its ${formatCount(countTrials(counts), "trial")} for everyone. It cannot be undone.`,
    ),
    createField("Type the study's name to confirm", nameInput),
    createActions(
      createSubmitButton("Delete for good", "danger"),
      createButton("Cancel", () => dialog.close()),
    ),
  );
  const dialog = openDialog(`Delete ${name}?`, form);
}

/** @param {StudyContext} context */
function createManagementCard(context) {
  const { name } = context.study;
  async function togglePause() {
    await post(getStudyPath(name), { paused: !context.study.paused });
    await context.refresh();
  }
  const pauseForm = createActionButton("Pause", togglePause);
  const element = createCard(
    "Manage",
    createActions(
      html.a({ href: getPageUrl({ edit: name }), class: "button primary" }, "Edit"),
      html.a({ href: getPageUrl({ new: "", copy: name }), class: "button" }, "Copy"),
      pauseForm,
      createButton("Delete", () => openDeleteDialog(context.study), { class: "danger" }),
    ),
    createHint(
      "Editing keeps every trial. A copy has the same set-up and no trials. A paused study takes results, but suggests nothing.",
    ),
  );
  const update = () => replaceContent(pauseForm.elements[0], context.study.paused ? "Resume" : "Pause");
  return { element, update };
}

/** @type {(context: StudyContext) => Tab} */
export function createTab(context) {
  const { name, pool } = context.study;
  const definition = html.div({ class: "stack" });
  const candidates = pool ? createCandidatePanel(context) : null;
  const management = hasScope(context, "admin") ? createManagementCard(context) : null;
  const dataCard = createCard(
    "Data",
    createActions(
      hasScope(context, "run") && createButton("Import results", () => openImportDialog(context)),
      createActionButton("Download the whole study", () => downloadFile(getStudyPath(name, "export"), `${name}.zip`)),
    ),
    createHint("The download has the set-up and every trial, and can be restored on any server."),
  );
  return {
    element: html.div(
      { class: "columns setup" },
      html.div({ class: "stack" }, candidates?.element, definition),
      html.div({ class: "stack" }, management?.element, dataCard),
    ),
    async update() {
      replaceContent(definition, createDefinitionCards(context.study));
      management?.update();
      await candidates?.update();
    },
  };
}
