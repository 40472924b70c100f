// The card of a trial that waits for its result, and the confirmation that replaces it.

import { createButton, createField, createNumberInput, createSubmitButton } from "../../components/fields.js";
import { createActionButton, createForm, persistDraft, readFormDraft } from "../../components/form.js";
import {
  createActions,
  createDescriptionList,
  createDisclosure,
  createHint,
  showToast,
} from "../../components/layout.js";
import { createPointFields } from "../../components/point-fields.js";
import { createResultFields } from "../../components/result-fields.js";
import { createStatusBadges } from "../../components/trial-columns.js";
import { getJson, getStudyPath, post } from "../../lib/api.js";
import { createElementId, findAll, html, replaceContent } from "../../lib/dom.js";
import { formatTime } from "../../lib/format.js";
import { deleteDraft, loadDraft, saveDraft } from "../../lib/storage.js";
import { describePoint, describeReadings, getOutcomes } from "../../lib/study.js";

/** @type {Record<string, string>} */
const CONFIRMATIONS = {
  complete: "saved",
  failed: "saved as failed",
  abandoned: "saved as not run",
  pruned: "stopped early",
};

/** @param {Trial} trial */
export const isAwaitingResult = (trial) => trial.status === "pending" || trial.expired;

export class TrialCard {
  /** @type {"open" | "saving" | "saved"} */
  state = "open";
  /** @type {HTMLFormElement | null} */
  #form = null;
  #status = html.span({ class: "title-row" });
  #notice = html.div();

  /**
   * @param {StudyContext} context
   * @param {Trial} trial
   * @param {() => void} onLayoutChange Called when other buttons may have moved under the pointer.
   */
  constructor(context, trial, onLayoutChange) {
    this.context = context;
    this.trial = trial;
    this.onLayoutChange = onLayoutChange;
    this.draftKey = `${context.study.study_id}/card/${trial.trial}`;
    this.headingId = createElementId();
    this.element = html.article({ class: "card trial-card", tabindex: -1, "aria-labelledby": this.headingId });
    this.#showForm();
  }

  hasDraft() {
    return Object.keys(loadDraft(this.draftKey, {})).length > 0;
  }

  /**
   * Show a newer version of the trial, keeping what was typed.
   * @param {Trial} trial
   */
  update(trial) {
    if (this.state === "saving" || trial.revision <= this.trial.revision) return;
    const hasMoved =
      JSON.stringify([trial.params, trial.candidate]) !== JSON.stringify([this.trial.params, this.trial.candidate]);
    this.trial = trial;
    if (isAwaitingResult(trial) && (hasMoved || this.state === "saved")) this.#showForm();
    else this.#showStatus();
  }

  #showStatus() {
    const { trial, context } = this;
    const deadline = trial.expires_at && html.span({ class: "hint" }, `until ${formatTime(trial.expires_at)}`);
    replaceContent(this.#status, createStatusBadges(context.study, trial), deadline);
    const discardButton = createButton("Discard my entries", () => {
      deleteDraft(this.draftKey);
      this.element.remove();
      this.onLayoutChange();
    });
    const readings = describeReadings(context.study, trial).map((pair) => pair.join(" "));
    const message = `Someone else has ended this trial${readings.length ? ` with ${readings.join(", ")}` : ""}.`;
    replaceContent(
      this.#notice,
      !isAwaitingResult(trial) && html.div({ class: "notice warning", role: "alert" }, message, discardButton),
    );
  }

  #showForm() {
    const { study } = this.context;
    const result = createResultFields(study, this.trial);
    const settings = html.div({ class: "stack" }, createDescriptionList(describePoint(study, this.trial), "settings"));
    /** @type {import("../../components/point-fields.js").PointFields | null} */
    let pointFields = null;
    // The inputs are created on demand, since a batch may have many cards with many settings each.
    const showPointFields = () => {
      pointFields = createPointFields(study, { point: this.trial });
      editButton.hidden = true;
      replaceContent(
        settings,
        createHint("Enter what was really set. The suggestion is kept on record."),
        pointFields.element,
      );
    };
    const editButton = createButton("Edit settings", () => {
      showPointFields();
      findAll(settings, "input, select")[0]?.focus();
    });
    editButton.className = "link";
    const draftNames = Object.keys(loadDraft(this.draftKey, {}));
    if (draftNames.some((name) => name === "candidate" || name.startsWith("params."))) showPointFields();

    this.#form = createForm(
      (validator, status) => {
        const changes = { ...pointFields?.readChanges(validator), ...result.readChanges(validator) };
        result.validateStatus(validator, status);
        validator.throwIfInvalid();
        return this.#tell({ ...changes, status });
      },
      settings,
      html.div(
        { class: "stack result" },
        result.valueFields,
        createDisclosure("Note and standard error", result.noteField, result.errorFields),
      ),
      createActions(
        createSubmitButton("Save result", "primary", "complete"),
        createSubmitButton("Failed", "", "failed"),
        createSubmitButton("Not run", "", "abandoned"),
      ),
    );
    persistDraft(this.#form, this.draftKey);
    this.state = "open";
    this.element.classList.remove("saved");
    this.element.style.minHeight = "";
    const heading = html.h3({ id: this.headingId }, `Trial ${this.trial.trial}`);
    const reportForm = Boolean(study.max_steps) && this.#createReportForm();
    replaceContent(
      this.element,
      html.div({ class: "page-header" }, html.div({ class: "title-row" }, heading, this.#status), editButton),
      this.#notice,
      this.#form,
      reportForm,
    );
    this.#showStatus();
  }

  /**
   * Send a write for this trial. Until it is answered, polling leaves the card as it is.
   * @template T
   * @param {string} path
   * @param {object} body
   * @returns {Promise<T>}
   */
  async #send(path, body) {
    const { name, study_id } = this.context.study;
    this.state = "saving";
    try {
      return await post(
        path,
        { study: name, study_id, trial: this.trial.trial, ...body },
        { keyScope: this.trial.revision },
      );
    } finally {
      this.state = "open";
    }
  }

  /** @param {object} result */
  async #tell(result) {
    this.#showConfirmation(await this.#send("tell", result));
  }

  #createReportForm() {
    const { study } = this.context;
    const stepInput = createNumberInput("step");
    const valueInputs = getOutcomes(study).map(({ name }) => ({ name, input: createNumberInput(`values.${name}`) }));
    const form = createForm(
      async (validator) => {
        const step = validator.readNumber("step", stepInput.value, { required: true, integer: true, min: 1 });
        const filled = valueInputs.filter(({ input }) => input.value.trim());
        const values = filled.map(({ name, input }) => [name, validator.readNumber(input.name, input.value)]);
        if (!filled.length) validator.addError(valueInputs[0].input.name, "Enter the result at this step.");
        validator.throwIfInvalid();
        /** @type {{stop: boolean}} */
        const { stop } = await this.#send("report", { step, values: Object.fromEntries(values) });
        deleteDraft(`${this.draftKey}/report`);
        form.reset();
        showToast(`Step ${step} of trial ${this.trial.trial} saved. ${stop ? "Stop this trial." : "Keep it running."}`);
        if (stop) this.#showConfirmation(await getJson(getStudyPath(study.name, `trials/${this.trial.trial}`)));
      },
      html.div(
        { class: "field-grid" },
        createField("Step", stepInput, `1 to ${study.max_steps}`),
        valueInputs.map(({ name, input }) => createField(`${name} at this step`, input)),
      ),
      createActions(createSubmitButton("Save step", "")),
    );
    const disclosure = createDisclosure("Report an intermediate step", form);
    persistDraft(form, `${this.draftKey}/report`);
    return disclosure;
  }

  /**
   * Replace the form with what the server stored. The card keeps its height, so that no other card moves.
   * @param {Trial} trial
   */
  #showConfirmation(trial) {
    const { study, refresh } = this.context;
    const draft = this.#form ? readFormDraft(this.#form) : {};
    const undoButton = createActionButton("Undo", async () => {
      this.trial = await post(getStudyPath(study.name, `trials/${trial.trial}/undo`), {
        revision: trial.revision,
        study_id: study.study_id,
      });
      saveDraft(this.draftKey, draft);
      this.#showForm();
      this.onLayoutChange();
      this.element.focus();
      refresh();
    });
    this.trial = trial;
    this.state = "saved";
    deleteDraft(this.draftKey);
    this.element.style.minHeight = `${this.element.offsetHeight}px`;
    this.element.classList.add("saved");
    const heading = html.h3({ id: this.headingId }, `Trial ${trial.trial} ${CONFIRMATIONS[trial.status]}`);
    replaceContent(
      this.element,
      html.div({ class: "page-header" }, heading, trial.status !== "pruned" && undoButton),
      trial.status === "complete" && createDescriptionList(describeReadings(study, trial), "settings"),
      trial.status === "pruned" && html.p("It is unlikely to become the best, so you can stop it now."),
      trial.feasible === false && html.p({ class: "notice warning" }, "This result is outside a limit."),
      createDescriptionList(
        [
          ...describePoint(study, trial),
          ...(trial.note ? [/** @type {[string, string]} */ (["Note", trial.note])] : []),
        ],
        "compact",
      ),
    );
    this.onLayoutChange();
    this.element.focus({ preventScroll: true });
    refresh();
  }
}
