// Forms: one submission at a time, errors beside their fields, and drafts that survive a reload.

import { sleep } from "../lib/api.js";
import { createElementId, findAll, html } from "../lib/dom.js";
import { describeError } from "../lib/messages.js";
import { inferDecimalMark, splitList } from "../lib/numbers.js";
import { deleteDraft, loadDraft, saveDraft } from "../lib/storage.js";
import { ValidationError, Validator } from "../lib/validation.js";
import { createSubmitButton, isModified } from "./fields.js";
import { DOUBLE_TAP_MS } from "./layout.js";

/** @typedef {import("./fields.js").Control} Control */

/** @type {(root: ParentNode) => Control[]} */
const findControls = (root) => /** @type {Control[]} */ (findAll(root, "[name]:not([type=file])"));

/**
 * Create a form that calls `onSubmit` with a validator and the action of the pressed button.
 * @type {(onSubmit: (validator: Validator, action: string) => unknown, ...content: Content[]) => HTMLFormElement}
 */
export function createForm(onSubmit, ...content) {
  const form = html.form({ novalidate: true, onsubmit: handleSubmit, oninput: handleInput }, content);
  let isBusy = false;

  /** @param {boolean} busy */
  function setBusy(busy) {
    isBusy = busy;
    // Unlike `disabled`, this keeps the keyboard focus on the button.
    for (const button of findAll(form, "[type=submit]")) button.ariaDisabled = busy ? "true" : null;
  }

  /** @param {Event} event */
  function handleInput({ target }) {
    const field = target instanceof Element && target.closest(".field");
    if (field) clearErrors(field);
  }

  /** @param {SubmitEvent} event */
  async function handleSubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    clearErrors(form);
    const doubleTapInterval = sleep(DOUBLE_TAP_MS);
    const typedNumbers = findControls(form).filter((control) => control.matches(".number") && isModified(control));
    const validator = new Validator(inferDecimalMark(typedNumbers.flatMap((control) => splitList(control.value))));
    try {
      await onSubmit(validator, event.submitter?.getAttribute("value") ?? "");
      await doubleTapInterval;
    } catch (error) {
      showErrors(form, error);
    } finally {
      setBusy(false);
    }
  }

  return form;
}

/**
 * Create a button that runs `action` with a form's locking and error display.
 * @type {(label: string, action: () => unknown, className?: string) => HTMLFormElement}
 */
export function createActionButton(label, action, className = "") {
  const button = createSubmitButton(label, className);
  button.dataset.key = label;
  return createForm(action, button);
}

/** @param {Element} root */
function clearErrors(root) {
  for (const message of findAll(root, ".error")) message.remove();
  for (const control of findAll(root, "[aria-invalid]")) {
    control.ariaInvalid = null;
    control.removeAttribute("aria-errormessage");
  }
}

/**
 * Return the wrapper of `field`, or else that of its closest ancestor path.
 * @type {(form: HTMLFormElement, field: string) => HTMLElement | undefined}
 */
function findFieldWrapper(form, field) {
  const wrapper = findAll(form, `[data-field="${CSS.escape(field)}"]`)[0];
  const parentPath = field.replace(/(\[\d+\]|\.[^.]*)$/, "");
  return wrapper ?? (parentPath === field ? undefined : findFieldWrapper(form, parentPath));
}

/** @type {(form: HTMLFormElement, error: unknown) => void} */
function showErrors(form, error) {
  const errors =
    error instanceof ValidationError
      ? [...error.errors].map(([field, message]) => ({ field, message }))
      : [describeError(error)];
  for (const { field, message } of errors) {
    const wrapper = (field && findFieldWrapper(form, field)) || form;
    const element = wrapper.appendChild(html.p({ class: "error", role: "alert", id: createElementId() }, message));
    for (const control of wrapper.matches(".field") ? findControls(wrapper) : []) {
      control.ariaInvalid = "true";
      control.setAttribute("aria-errormessage", element.id);
    }
    revealElement(element);
  }
  findAll(form, "[aria-invalid]")[0]?.focus();
  form.querySelector(".error")?.scrollIntoView({ block: "nearest" });
}

/**
 * Open the disclosure that contains `element`, if there is one.
 * @param {Element} element
 */
const revealElement = (element) => element.closest("details")?.setAttribute("open", "");

/** @typedef {Record<string, string | boolean>} FormDraft The values of the modified controls, by name. */

/** @type {(form: HTMLFormElement) => FormDraft} */
export const readFormDraft = (form) =>
  Object.fromEntries(
    findControls(form)
      .filter(isModified)
      .map((control) => [control.name, control.type === "checkbox" ? control.matches(":checked") : control.value]),
  );

/**
 * Restore the draft stored under `key`, and store every later change.
 * @type {(form: HTMLFormElement, key: string) => void}
 */
export function persistDraft(form, key) {
  const draft = new Map(Object.entries(loadDraft(key, /** @type {FormDraft} */ ({}))));
  for (const control of findControls(form).filter(({ name }) => draft.has(name))) {
    const value = draft.get(control.name);
    Object.assign(control, typeof value === "boolean" ? { checked: value } : { value });
    control.dispatchEvent(new Event("input", { bubbles: true }));
    revealElement(control);
  }
  form.addEventListener("input", () => {
    const current = readFormDraft(form);
    if (Object.keys(current).length) saveDraft(key, current);
    else deleteDraft(key);
  });
}
