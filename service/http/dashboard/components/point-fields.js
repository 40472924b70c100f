// Inputs for the settings of a point, or for its candidate.

import { html } from "../lib/dom.js";
import { formatForInput } from "../lib/numbers.js";
import { createSettingFormatter, getActiveValues, getSettingValue, listSettings } from "../lib/study.js";
import { createField, createInput, createNumberInput, createSelect, isModified } from "./fields.js";

/**
 * @typedef {import("../lib/study.js").Setting} Setting
 * @typedef {import("../lib/validation.js").Validator} Validator
 * @typedef {{params?: Record<string, Scalar>, candidate?: string}} PointChanges
 * @typedef {{element: HTMLElement, readChanges: (validator: Validator, isOptional?: boolean) => PointChanges}} PointFields
 * @typedef {{point?: Point | null, prefix?: string}} PointOptions
 */

/**
 * Create inputs that start at `point`. `readChanges` returns only what the user changed, so a value that is displayed
 * rounded keeps its exact stored value. With `isOptional`, any setting may be left empty.
 * @type {(study: Definition, options?: PointOptions) => PointFields}
 */
export function createPointFields(study, { point = null, prefix = "params" } = {}) {
  if (study.pool) return createCandidateField(point);
  const fields = listSettings(study).map((setting) => createSettingField(setting, point, prefix));
  const element = html.div(
    { class: "field-grid", oninput: updateVisibility },
    fields.map((field) => field.element),
  );

  /** Hide the conditional parameters whose conditions are not met. Parents precede their children. */
  function updateVisibility() {
    const activeValues = new Map();
    for (const field of fields) {
      const { name, when } = field.setting.parameter;
      const conditions = Object.entries(when ?? {});
      field.element.hidden = !conditions.every(([parent, values]) => values.includes(activeValues.get(parent)));
      if (!field.element.hidden) activeValues.set(name, field.getCurrentValue());
    }
  }

  /** @param {Validator} validator */
  function readChanges(validator, isOptional = false) {
    const entries = fields
      .filter((field) => !field.element.hidden)
      .map((field) => [field.setting.label, field.readChange(validator, isOptional)])
      .filter(([, value]) => value !== null);
    return entries.length ? { params: Object.fromEntries(entries) } : {};
  }

  updateVisibility();
  return { element, readChanges };
}

/** @type {(point: Point | null) => PointFields} */
function createCandidateField(point) {
  const input = createInput("candidate", point?.candidate ?? "");
  return {
    element: createField("Candidate", input),
    readChanges(validator) {
      if (!input.value.trim()) validator.addError("candidate", "Enter a candidate's name.");
      return isModified(input) ? { candidate: input.value.trim() } : {};
    },
  };
}

/**
 * @param {Setting} setting
 * @param {Point | null} point
 * @param {string} prefix
 */
function createSettingField(setting, point, prefix) {
  const { type, low, high } = setting.parameter;
  const name = `${prefix}.${setting.label}`;
  const initialValue = getSettingValue(point, setting);
  const choices = type === "choice" ? listChoices(setting.parameter, initialValue) : null;
  const initialText =
    point && initialValue !== undefined && !choices
      ? formatForInput(Number(createSettingFormatter(setting, [])(point)))
      : "";
  // Options are identified by their value, so that a draft stays valid when the list of values changes.
  const options = choices?.map((value) => [JSON.stringify(value), String(value)]) ?? [];
  const control = choices
    ? createSelect(name, initialValue === undefined ? [["", ""], ...options] : options, JSON.stringify(initialValue))
    : createNumberInput(name, initialText);

  /** @type {() => Scalar | null} */
  const getCurrentValue = () => (control.value ? (choices ? JSON.parse(control.value) : Number(control.value)) : null);

  /** @type {(validator: Validator, isOptional: boolean) => Scalar | null} */
  function readChange(validator, isOptional) {
    if (initialValue !== undefined && !isModified(control)) return null;
    if (choices) {
      if (!control.value && !isOptional) validator.addError(name, "Choose a value.");
      return getCurrentValue();
    }
    const number = validator.readNumber(name, control.value, { required: !isOptional, integer: type === "int" });
    if (number !== null && (number < (low ?? number) || number > (high ?? number))) {
      validator.addError(
        name,
        `This is outside the range ${low} to ${high}. If it is right, widen the range in Set up.`,
      );
    }
    return number;
  }

  const element = createField(setting.label, control, !choices && `${low} to ${high}`);
  return { setting, element, getCurrentValue, readChange };
}

/**
 * Return the active values of a choice, and `currentValue` even if it is retired.
 * @type {(parameter: Parameter, currentValue?: Scalar) => Scalar[]}
 */
function listChoices(parameter, currentValue) {
  const values = getActiveValues(parameter);
  return currentValue === undefined || values.includes(currentValue) ? values : [...values, currentValue];
}
