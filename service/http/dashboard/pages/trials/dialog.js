// The dialog of one trial, with a form for what the token may change.

import {
  createButton,
  createCheckbox,
  createField,
  createSelect,
  createSubmitButton,
  isModified,
} from "../../components/fields.js";
import { createForm, persistDraft, readFormDraft } from "../../components/form.js";
import {
  createActions,
  createDescriptionList,
  createDisclosure,
  createHint,
  openDialog,
  showToast,
} from "../../components/layout.js";
import { createPointFields } from "../../components/point-fields.js";
import { createResultFields } from "../../components/result-fields.js";
import { createStatusBadges } from "../../components/trial-columns.js";
import { getJson, getStudyPath, hasErrorCode, post } from "../../lib/api.js";
import { findAll, html, replaceContent } from "../../lib/dom.js";
import { formatTime } from "../../lib/format.js";
import { describeError } from "../../lib/messages.js";
import { deleteDraft, saveDraft } from "../../lib/storage.js";
import { describePoint, describeReadings, getOutcomes, getReading, hasScope, STATUS_LABELS } from "../../lib/study.js";
import { createChangeList, createRecordSections } from "./history.js";

/**
 * @typedef {import("../../lib/validation.js").Validator} Validator
 * @typedef {{content: Content, readChanges: (validator: Validator) => object}} TrialFields
 */

/** @type {(study: Study, trial: Trial) => string} */
const getDraftKey = (study, trial) => `${study.study_id}/correction/${trial.trial}/${trial.revision}`;

/** @type {(study: Study, trial: Trial) => TrialFields} */
function createCorrectionFields(study, trial) {
  const pointFields = createPointFields(study, { point: trial });
  const result = createResultFields(study, trial);
  const statuses = new Set(/** @type {const} */ ([trial.status, "complete", "failed", "abandoned"]));
  const statusSelect = createSelect(
    "status",
    [...statuses].map((status) => [status, STATUS_LABELS[status]]),
  );
  const excludedInput = createCheckbox("excluded", trial.excluded);
  result.valueFields.addEventListener("input", () => {
    statusSelect.value = result.hasValues() ? "complete" : trial.status;
  });

  /** @param {Validator} validator */
  function readChanges(validator) {
    const { values, sem, note } = result.readChanges(validator);
    const isComplete = statusSelect.value === "complete";
    // A stored result that was left untouched goes to the history when the status changes.
    if (isComplete || values) result.validateStatus(validator, statusSelect.value);
    return {
      ...pointFields.readChanges(validator),
      ...(isComplete && { values, sem }),
      ...(isModified(statusSelect) && { status: statusSelect.value }),
      ...(isModified(excludedInput) && { excluded: excludedInput.checked }),
      note,
    };
  }

  const content = [
    html.h3("Result"),
    result.valueFields,
    html.div({ class: "field-grid wide" }, createField("Status", statusSelect), result.noteField),
    createDisclosure("Standard error", result.errorFields),
    createField(
      "Exclude this trial",
      excludedInput,
      "It stays on record, but is not used for the search or the answers.",
    ),
    html.h3("Settings"),
    pointFields.element,
  ];
  return { content, readChanges };
}

/**
 * Create the fields with which a `run` token adds outcomes that are not measured yet.
 * @type {(study: Study, trial: Trial) => TrialFields}
 */
function createLateResultFields(study, trial) {
  const result = createResultFields(study, trial);
  for (const input of result.valueFields.querySelectorAll("input")) input.readOnly = input.value !== "";
  return {
    content: [html.h3("Result"), result.valueFields, createSummary(study, trial, false)],
    readChanges(validator) {
      result.validateStatus(validator, "complete");
      return result.readChanges(validator);
    },
  };
}

/** @type {(study: Study, trial: Trial, hasReadings: boolean) => Content} */
const createSummary = (study, trial, hasReadings) => [
  hasReadings &&
    trial.status === "complete" && [
      html.h3("Result"),
      createDescriptionList(describeReadings(study, trial), "settings"),
    ],
  trial.note && [html.h3("Note"), html.p({ class: "note" }, trial.note)],
  html.h3("Settings"),
  createDescriptionList(describePoint(study, { ...trial, data: null }), "settings"),
];

/** @type {(context: StudyContext, trial: Trial) => TrialFields | null} */
function createFields(context, trial) {
  const { study } = context;
  if (hasScope(context, "admin")) return createCorrectionFields(study, trial);
  const lacksOutcomes = getOutcomes(study).some(({ name }) => getReading(trial, name) === null);
  return hasScope(context, "run") && trial.status !== "failed" && lacksOutcomes
    ? createLateResultFields(study, trial)
    : null;
}

/** @param {Trial} trial */
const describeTimes = ({ asked_at: askedAt, told_at: toldAt }) =>
  [askedAt && `Suggested ${formatTime(askedAt)}`, toldAt && `Saved ${formatTime(toldAt)}`].filter(Boolean).join(" · ");

/** @type {(context: StudyContext, trialNumber: number) => Promise<void>} */
export async function openTrialDialog(context, trialNumber) {
  const { study } = context;
  const path = getStudyPath(study.name, `trials/${trialNumber}`);
  const body = html.div({ class: "stack" }, createHint("Loading…"));
  const dialog = openDialog(`Trial ${trialNumber}`, body);

  /** @type {(trial: Trial, form: HTMLFormElement, changes: object) => Promise<void>} */
  async function saveChanges(trial, form, changes) {
    if (JSON.stringify(changes) === "{}") return dialog.close();
    const request = { ...changes, study_id: study.study_id };
    try {
      if (hasScope(context, "admin")) await post(path, { ...request, revision: trial.revision });
      else await post("tell", { ...request, study: study.name, trial: trialNumber });
    } catch (error) {
      if (hasErrorCode(error, "trial_changed")) return showConflict(trial, await getJson(path), form);
      throw error;
    }
    dialog.close();
    showToast(`Trial ${trialNumber} saved.`);
    await context.refresh();
  }

  /**
   * Show the other person's changes, with the user's own entries applied to the latest version.
   * @type {(trial: Trial, latest: Trial, form: HTMLFormElement) => void}
   */
  function showConflict(trial, latest, form) {
    deleteDraft(getDraftKey(study, trial));
    saveDraft(getDraftKey(study, latest), readFormDraft(form));
    const notice = html.div(
      { class: "notice warning", role: "alert", tabindex: -1 },
      html.strong("Not saved: someone changed this trial while you had it open."),
      createChangeList(study, trial, latest),
      "The form now shows their changes together with yours. Check it, then save again.",
    );
    showTrial(latest, notice);
    notice.focus();
  }

  /** @type {(trial: Trial, notice?: Content) => void} */
  function showTrial(trial, notice) {
    const fields = createFields(context, trial);
    const form =
      fields &&
      createForm(
        (validator) => {
          const changes = fields.readChanges(validator);
          validator.throwIfInvalid();
          return saveChanges(trial, /** @type {HTMLFormElement} */ (findAll(body, "form")[0]), changes);
        },
        fields.content,
        createActions(
          createSubmitButton("Save changes"),
          createButton("Cancel", () => dialog.close()),
        ),
      );
    if (form) persistDraft(form, getDraftKey(study, trial));
    dialog.addEventListener("close", () => deleteDraft(getDraftKey(study, trial)));
    const status = html.div({ class: "title-row" }, createStatusBadges(study, trial), createHint(describeTimes(trial)));
    replaceContent(body, status, notice, form ?? createSummary(study, trial, true), createRecordSections(study, trial));
  }

  try {
    showTrial(await getJson(path));
  } catch (error) {
    replaceContent(body, html.p({ class: "error", role: "alert" }, describeError(error).message));
  }
}

/**
 * Create a button that opens a trial's dialog.
 * @type {(context: StudyContext, trialNumber: number, label?: string) => HTMLButtonElement}
 */
export const createTrialButton = (context, trialNumber, label = String(trialNumber)) =>
  createButton(label, () => openTrialDialog(context, trialNumber), {
    class: "link",
    "aria-label": `Open trial ${trialNumber}`,
    "data-key": `trial ${trialNumber}`,
  });
