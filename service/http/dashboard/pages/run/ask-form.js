// The form that asks for the next trial or a batch.

import { createField, createNumberInput, createSubmitButton } from "../../components/fields.js";
import { createForm, persistDraft } from "../../components/form.js";
import { createDisclosure, createHint, showToast } from "../../components/layout.js";
import { createPointFields } from "../../components/point-fields.js";
import { post } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { translateDetail } from "../../lib/messages.js";
import { countTrials } from "../../lib/study.js";

const MAX_BATCH_SIZE = 1000;

/** @type {(study: Study, reply: AskReply) => string} */
function describeShortfall(study, { done, reason }) {
  if (study.paused) return "This study is paused. It can be resumed in Set up.";
  return reason ? translateDetail(reason) : done ? "There are no more trials to run." : "";
}

/** @type {(context: StudyContext, onTrials: (trials: Trial[]) => void) => HTMLElement} */
export function createAskForm(context, onTrials) {
  const { name, study_id: studyId, parameters, pool } = context.study;
  const submitButton = createSubmitButton("Get next trial");
  const countInput = createNumberInput("count", "1", { inputmode: "numeric", oninput: updateLabel });
  const fixedFields = pool ? null : createPointFields(context.study, { prefix: "fixed" });
  const hasMaxMove = parameters.some((parameter) => parameter.max_move);
  const currentFields = hasMaxMove ? createPointFields(context.study, { prefix: "current_params" }) : null;
  const notice = html.div({ role: "status" });

  function updateLabel() {
    submitButton.textContent = countInput.value.trim() === "1" ? "Get next trial" : "Get batch";
  }

  /** @param {import("../../lib/validation.js").Validator} validator */
  async function askForTrials(validator) {
    const count = validator.readNumber("count", countInput.value, { required: true, integer: true, min: 1 });
    if (count && count > MAX_BATCH_SIZE) validator.addError("count", `Enter at most ${MAX_BATCH_SIZE}.`);
    const fixed = fixedFields?.readChanges(validator, true).params;
    const currentParams = currentFields?.readChanges(validator, true).params;
    validator.throwIfInvalid();
    // Once the page shows the trials of an unanswered ask, the next click is a new ask and needs a new key.
    const keyScope = countTrials(context.study.counts);
    /** @type {AskReply} */
    const reply = await post("ask", { study: name, count, fixed, current_params: currentParams }, { keyScope });
    const shortfall = reply.trials.length < (count ?? 1) && describeShortfall(context.study, reply);
    replaceContent(notice, shortfall && html.p({ class: "notice warning" }, shortfall));
    if (reply.trials.length) {
      clearCurrentSettings();
      onTrials(reply.trials);
      const [first, last] = [reply.trials[0].trial, reply.trials.at(-1)?.trial];
      showToast(first === last ? `Trial ${first} is ready.` : `Trials ${first} to ${last} are ready.`);
    }
    await context.refresh();
  }

  /** The equipment's position applies to one ask; the next one counts from the trial that was just asked for. */
  function clearCurrentSettings() {
    for (const control of currentFields?.element.querySelectorAll("[name]") ?? [])
      Object.assign(control, { value: "" });
    form.dispatchEvent(new Event("input"));
  }

  const form = createForm(
    askForTrials,
    html.div({ class: "ask-row" }, createField("Batch size", countInput), submitButton),
    fixedFields &&
      createDisclosure(
        "Hold settings fixed",
        createHint("Fill in only what you cannot choose this time."),
        fixedFields.element,
      ),
    currentFields &&
      createDisclosure(
        "The equipment was moved",
        createHint("Enter where it is now. The largest move counts from there."),
        currentFields.element,
      ),
    notice,
  );
  persistDraft(form, `${studyId}/ask`);
  form.className = "card ask";
  return form;
}
