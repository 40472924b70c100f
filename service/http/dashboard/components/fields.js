// Labelled form controls. A wrapper's `data-field` is the name under which its errors are reported.

import { createElementId, html } from "../lib/dom.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/**
 * Wrap `control` with its label and an optional hint.
 * @type {(label: Content, control: Control, hint?: Content) => HTMLElement}
 */
export function createField(label, control, hint) {
  control.id = createElementId();
  const hintElement = hint ? html.p({ class: "hint", id: createElementId() }, hint) : null;
  if (hintElement) control.setAttribute("aria-describedby", hintElement.id);
  const labelElement = html.label({ for: control.id }, label);
  const isCheckbox = control.type === "checkbox";
  return html.div(
    { class: isCheckbox ? "field checkbox" : "field", "data-field": control.name },
    isCheckbox ? [control, labelElement] : [labelElement, control],
    hintElement,
  );
}

/** @type {(name: string, value?: string, attributes?: Attributes) => HTMLInputElement} */
export const createInput = (name, value = "", attributes = {}) =>
  html.input({ type: "text", name, value, autocomplete: "off", ...attributes });

/**
 * Create a text input for a number. `type="number"` would parse by the browser's locale, and the decimal keypad of
 * some phones has no minus sign.
 * @type {(name: string, value?: string, attributes?: Attributes) => HTMLInputElement}
 */
export const createNumberInput = (name, value = "", attributes = {}) =>
  createInput(name, value, { class: "number", spellcheck: "false", ...attributes });

/** @type {(name: string, checked?: boolean, attributes?: Attributes) => HTMLInputElement} */
export const createCheckbox = (name, checked = false, attributes = {}) =>
  html.input({ type: "checkbox", name, checked, ...attributes });

/**
 * Create a select from pairs of value and label.
 * @type {(name: string, options: string[][], selected?: string, attributes?: Attributes) => HTMLSelectElement}
 */
export const createSelect = (name, options, selected = options[0]?.[0], attributes = {}) =>
  html.select(
    { name, ...attributes },
    options.map(([value, label]) => html.option({ value, selected: value === selected }, label)),
  );

/** @type {(label: Content, onclick: () => unknown, attributes?: Attributes) => HTMLButtonElement} */
export const createButton = (label, onclick, attributes = {}) =>
  html.button({ type: "button", onclick, "data-key": typeof label === "string" && label, ...attributes }, label);

/**
 * Create a submit button. `action` is passed to the form's handler.
 * @type {(label: string, className?: string, action?: string) => HTMLButtonElement}
 */
export const createSubmitButton = (label, className = "primary", action = "") =>
  html.button({ type: "submit", class: className, value: action }, label);

/**
 * Return whether the user has changed `control` since it was created.
 * @param {Control} control
 */
export function isModified(control) {
  if (control instanceof HTMLSelectElement) return control.selectedOptions[0]?.defaultSelected === false;
  if (control instanceof HTMLInputElement && control.type === "checkbox") {
    return control.checked !== control.defaultChecked;
  }
  return control.value !== control.defaultValue.replaceAll(/\r\n?/g, "\n");
}
