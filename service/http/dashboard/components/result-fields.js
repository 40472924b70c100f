// Inputs for a trial's outcomes, their standard errors and its note.

import { html } from "../lib/dom.js";
import { formatForInput } from "../lib/numbers.js";
import { describeGoal, describeLimits, getOutcomes, getReading, getStandardError } from "../lib/study.js";
import { createField, createNumberInput, isModified } from "./fields.js";

/**
 * @typedef {import("../lib/validation.js").Validator} Validator
 * @typedef {{values?: Record<string, number | null>, sem?: Record<string, number> | null, note?: string}} ResultChanges
 */

/**
 * Create the inputs, filled from `trial`. `readChanges` returns only the fields that the user changed; a cleared
 * outcome is null.
 * @param {Definition} study
 * @param {TrialVersion | null} trial
 */
export function createResultFields(study, trial) {
  const rows = getOutcomes(study).map((outcome) => ({
    outcome,
    valueInput: createNumberInput(`values.${outcome.name}`, formatForInput(trial && getReading(trial, outcome.name))),
    errorInput: createNumberInput(
      `sem.${outcome.name}`,
      formatForInput(trial && getStandardError(trial, outcome.name)),
    ),
  }));
  const noteInput = html.textarea({ name: "note", rows: 1, maxlength: 10_000 }, trial?.note);

  /** @type {(validator: Validator) => ResultChanges} */
  function readChanges(validator) {
    const values = rows
      .filter(({ valueInput }) => isModified(valueInput))
      .map(({ outcome, valueInput }) => [outcome.name, validator.readNumber(valueInput.name, valueInput.value)]);
    const standardErrors = rows
      .map(({ outcome, errorInput }) => [
        outcome.name,
        validator.readNumber(errorInput.name, errorInput.value, { min: 0 }),
      ])
      .filter(([, number]) => number !== null);
    const sem = standardErrors.length ? Object.fromEntries(standardErrors) : null;
    return {
      ...(values.length > 0 && { values: Object.fromEntries(values) }),
      ...(rows.some(({ errorInput }) => isModified(errorInput)) && { sem }),
      ...(isModified(noteInput) && { note: noteInput.value }),
    };
  }

  const hasValues = () => rows.some(({ valueInput }) => valueInput.value.trim());

  /**
   * Check that there are values if and only if `status` is "complete".
   * @type {(validator: Validator, status: string) => void}
   */
  function validateStatus(validator, status) {
    const firstFilled = rows.find(({ valueInput }) => valueInput.value.trim());
    if (status === "complete" && !firstFilled) {
      validator.addError(rows[0].valueInput.name, rows.length > 1 ? "Enter at least one result." : "Enter the result.");
    } else if (status !== "complete" && firstFilled) {
      validator.addError(
        firstFilled.valueInput.name,
        "A trial that failed or was not run has no result. Clear it first.",
      );
    }
  }

  /** @param {Outcome} outcome */
  const describeOutcome = (outcome) => [describeGoal(outcome), describeLimits(outcome)].filter(Boolean).join(", ");

  return {
    valueFields: html.div(
      { class: "field-grid" },
      rows.map(({ outcome, valueInput }) => createField(outcome.name, valueInput, describeOutcome(outcome))),
    ),
    errorFields: html.div(
      { class: "field-grid" },
      rows.map(({ outcome, errorInput }) => createField(`Standard error of ${outcome.name}`, errorInput)),
    ),
    noteField: createField("Note", noteInput),
    hasValues,
    readChanges,
    validateStatus,
  };
}
