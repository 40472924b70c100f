// Form controls that write to the editor's state.

import {
  createButton,
  createCheckbox,
  createField,
  createInput,
  createNumberInput,
  createSelect,
} from "../../components/fields.js";
import { html } from "../../lib/dom.js";

/**
 * @typedef {{name: string, label: string, hint?: string, disabled?: boolean, isText?: boolean, onChange?: () => void}} FieldOptions
 */

/**
 * Create a field for the string or boolean `state[key]`. A string is a number as typed, unless `isText`.
 * @template State
 * @param {State} state
 * @param {keyof State} key
 * @param {FieldOptions} options
 */
export function bindInput(state, key, { name, label, hint, disabled, isText, onChange }) {
  const value = state[key];
  const control =
    typeof value === "boolean"
      ? createCheckbox(name, value, { disabled })
      : (isText ? createInput : createNumberInput)(name, String(value), { disabled });
  control.addEventListener("input", () => {
    Object.assign(/** @type {object} */ (state), {
      [key]: typeof value === "boolean" ? control.checked : control.value,
    });
    onChange?.();
  });
  return createField(label, control, hint);
}

/**
 * Create a select for `state[key]` from pairs of value and label.
 * @template State
 * @param {State} state
 * @param {keyof State} key
 * @param {string[][]} choices
 * @param {FieldOptions} options
 */
export function bindSelect(state, key, choices, { name, label, hint, disabled, onChange }) {
  const select = createSelect(name, choices, String(state[key]), { disabled });
  select.addEventListener("input", () => {
    Object.assign(/** @type {object} */ (state), { [key]: select.value });
    onChange?.();
  });
  return createField(label, select, hint);
}

/**
 * Return the label of a reference to the row `name`. A control needs a label even while the row is empty.
 * @param {string} name
 */
export const formatReference = (name) => name.trim() || "(empty)";

/**
 * Show the new name of the row `id` in every option and label that refers to it.
 * @type {(id: string, name: string) => void}
 */
export function updateReferences(id, name) {
  for (const element of document.querySelectorAll(`option[value="${id}"], [data-reference="${id}"]`))
    element.textContent = formatReference(name);
}

/**
 * Create a button that appends an item to `items`, and moves the focus to the control `focusKey`.
 * @type {<Item>(editor: Editor, label: string, items: Item[], createItem: () => Item, focusKey: string) => HTMLElement}
 */
export const createAddButton = (editor, label, items, createItem, focusKey) =>
  createButton(
    label,
    () => {
      items.push(createItem());
      editor.render(focusKey);
    },
    { class: "add", "data-key": false },
  );

/**
 * Create a button that removes `items[index]`, and moves the focus to the control `focusKey`.
 * @type {(editor: Editor, label: string, items: unknown[], index: number, focusKey: string) => HTMLElement}
 */
export const createRemoveButton = (editor, label, items, index, focusKey) =>
  createButton(
    "×",
    () => {
      items.splice(index, 1);
      editor.render(focusKey);
    },
    { class: "icon remove", "aria-label": label, title: label },
  );

/**
 * Create a group of fields. The server's errors for `path` are shown in it.
 * @type {(legend: string, path: string, ...content: Content[]) => HTMLElement}
 */
export const createGroup = (legend, path, ...content) =>
  html.fieldset({ class: "group", "data-field": path }, html.legend(legend), content);

/** @param {Content[]} content */
export const createFieldRow = (...content) => html.div({ class: "field-row" }, content);
