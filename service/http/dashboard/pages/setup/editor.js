// The page that creates, copies or edits a study.

import { createButton, createSubmitButton } from "../../components/fields.js";
import { createForm } from "../../components/form.js";
import { createActions, createHint, showToast } from "../../components/layout.js";
import { ApiError, getJson, getStudyPath, post } from "../../lib/api.js";
import { findAll, focusByKey, html, replaceContent } from "../../lib/dom.js";
import { describeError, translateDetail } from "../../lib/messages.js";
import { deleteDraft, loadDraft, saveDraft } from "../../lib/storage.js";
import { getPageUrl, hasScope } from "../../lib/study.js";
import { ValidationError } from "../../lib/validation.js";
import { readDefinition } from "./definition.js";
import { createCopyDraft, createStudyDraft } from "./draft.js";
import { createSpaceCard } from "./parameter-fields.js";
import { buildCreateRequest, buildEditRequest, listConflicts } from "./requests.js";
import { createRuleCard } from "./rule-fields.js";
import { createBasicsCard, createOptionCard, createOutcomeCard } from "./study-fields.js";

/** @type {(definition: Definition) => Promise<void>} */
async function createStudy(definition) {
  await post("studies", buildCreateRequest(definition));
  location.hash = getPageUrl({ study: definition.name, tab: definition.pool ? "setup" : "run" });
  showToast(`Created ${definition.name}.`);
}

/** @type {(name: string, originalDraft: StudyDraft, definition: Definition) => Promise<void>} */
async function editStudy(name, originalDraft, definition) {
  const conflicts = listConflicts(originalDraft, definition, createStudyDraft(await getJson(getStudyPath(name))));
  if (conflicts.length) {
    const message = `not saved: someone else has changed the ${conflicts.join(" and the ")}. Cancel, then edit the study again`;
    throw new ValidationError(new Map([["", translateDetail(message)]]));
  }
  const request = buildEditRequest(originalDraft, definition);
  try {
    await post(getStudyPath(name), request);
  } catch (error) {
    // The server counts the entries of the request, which holds only the changed ones.
    const { field, message } = describeError(error);
    const formField = field.replace(
      /^(parameters|outcomes)\[(\d+)\]/,
      (_, /** @type {"parameters" | "outcomes"} */ list, index) => {
        const itemName = request[list]?.[index]?.name;
        return `${list}[${definition[list].findIndex((item) => item.name === itemName)}]`;
      },
    );
    throw new ValidationError(new Map([[formField, message]]));
  }
  location.hash = getPageUrl({ study: name, tab: "setup" });
  showToast("Changes saved.");
}

/**
 * Create the editor for the study `editedName`, for a copy of `copiedName`, or for an empty study.
 * @type {(editedName: string | null, copiedName: string | null, context: PageContext) => Promise<Page>}
 */
export async function createEditorPage(editedName, copiedName, context) {
  if (!hasScope(context, "admin")) throw new ApiError(403, { code: "forbidden" });
  const sourceName = editedName ?? copiedName;
  /** @type {[Study | null, {studies: StudySummary[]}]} */
  const [source, { studies }] = await Promise.all([
    sourceName ? getJson(getStudyPath(sourceName)) : null,
    getJson("summaries"),
  ]);
  const study = editedName ? source : null;
  const draftKey = `editor/${study ? "edit" : "new"}/${source?.study_id ?? ""}`;
  const initialDraft = source && !study ? createCopyDraft(source) : createStudyDraft(source ?? undefined);
  // The original is stored with the draft, so that only the user's own changes are sent after a reload.
  const state = loadDraft(draftKey, { original: structuredClone(initialDraft), draft: initialDraft });
  const cards = html.div({ class: "stack", oninput: () => saveDraft(draftKey, state) });
  /** @type {Editor} */
  const editor = { draft: state.draft, study, render };

  function createCards() {
    const { space } = editor.draft;
    const studyNames = studies.map(({ name }) => name).sort();
    const commonCards = [createBasicsCard(editor), createSpaceCard(editor), createOutcomeCard(editor)];
    return [
      commonCards,
      space === "parameters" && createRuleCard(editor),
      !study && createOptionCard(editor, studyNames),
    ];
  }

  /** @param {string} [focusKey] */
  function render(focusKey) {
    const openKeys = findAll(cards, "details[open]").map(({ dataset }) => dataset.key);
    const newCards = html.div(createCards());
    for (const details of newCards.querySelectorAll("details")) details.open ||= openKeys.includes(details.dataset.key);
    replaceContent(cards, [...newCards.children]);
    if (focusKey) focusByKey(cards, focusKey);
    saveDraft(draftKey, state);
  }

  function cancelEditing() {
    deleteDraft(draftKey);
    location.hash = source ? getPageUrl({ study: source.name, tab: "setup" }) : "";
  }

  const form = createForm(
    async (validator) => {
      const definition = readDefinition(validator, editor.draft);
      validator.throwIfInvalid();
      await (study ? editStudy(study.name, state.original, definition) : createStudy(definition));
      deleteDraft(draftKey);
    },
    cards,
    createActions(createSubmitButton(study ? "Save changes" : "Create study"), createButton("Cancel", cancelEditing)),
  );
  replaceContent(cards, createCards());
  const title = study ? `Edit ${study.name}` : source ? `Copy of ${source.name}` : "New study";
  const hint = study && createHint("No trial is lost. To change a field that is grayed out, make a copy of the study.");
  const element = html.div({ class: "stack editor" }, html.div(html.h1({ tabindex: -1 }, title), hint), form);
  return { title, element, update: async () => {} };
}
