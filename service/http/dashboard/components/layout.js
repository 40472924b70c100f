// Cards, tables, dialogs and notifications.

import { createElementId, findAll, html, replaceContent } from "../lib/dom.js";
import { createButton } from "./fields.js";

/** A second tap within this interval is taken as part of a double tap. */
export const DOUBLE_TAP_MS = 600;
const TOAST_DURATION_MS = 6000;
/** A longer description list is collapsed to this many entries. */
const MAX_VISIBLE_ENTRIES = 40;
/** A longer value gets a whole row of a description list. */
const LONG_VALUE_LENGTH = 30;

/** @type {(title: string, ...content: Content[]) => HTMLElement} */
export function createCard(title, ...content) {
  const heading = html.h2({ id: createElementId() }, title);
  return html.section({ class: "card", "aria-labelledby": heading.id }, heading, content);
}

/** @param {Content[]} content */
export const createHint = (...content) => html.p({ class: "hint" }, content);

/** @param {Content[]} content */
export const createActions = (...content) => html.div({ class: "actions" }, content);

/** @type {(summary: string, ...content: Content[]) => HTMLDetailsElement} */
export const createDisclosure = (summary, ...content) => html.details(html.summary(summary), content);

/** @type {(text: string, tone?: "" | "good" | "warning" | "bad" | "accent") => HTMLElement} */
export const createBadge = (text, tone = "") => html.span({ class: `badge ${tone}` }, text);

/**
 * Create a page that only has a message, such as for a missing study.
 * @type {(title: string, ...content: Content[]) => HTMLElement}
 */
export const createMessagePage = (title, ...content) =>
  html.div({ class: "card message-page" }, html.h1({ tabindex: -1 }, title), content);

/**
 * Create a list of labels and values.
 * @type {(entries: [string, Content][], className?: string) => HTMLElement}
 */
export function createDescriptionList(entries, className = "") {
  /** @param {[string, Content][]} visible */
  const createEntries = (visible) =>
    visible.map(([label, value]) =>
      html.div({ class: String(value).length > LONG_VALUE_LENGTH && "long" }, html.dt(label), html.dd(value)),
    );
  const list = html.dl({ class: className, tabindex: -1 }, createEntries(entries.slice(0, MAX_VISIBLE_ENTRIES)));
  if (entries.length <= MAX_VISIBLE_ENTRIES) return list;
  const showAllButton = createButton(`Show all ${entries.length}`, () => {
    replaceContent(list, createEntries(entries));
    list.focus({ preventScroll: true });
    showAllButton.remove();
  });
  return html.div({ class: "stack" }, list, showAllButton);
}

/**
 * @template Row
 * @typedef {{header: Content, getCell: (row: Row) => Content, className?: string, sort?: string}} Column
 */

/**
 * Create a table in a container that scrolls, also by keyboard.
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function createTable(label, columns, rows) {
  const headers = columns.map(({ header, className, sort }) =>
    html.th({ scope: "col", class: className, "aria-sort": sort }, header),
  );
  const body = html.tbody(rows.map((row) => createTableRow(columns, row)));
  return html.div(
    { class: "scroller", tabindex: 0, role: "group", "aria-label": label, "data-key": label },
    html.table(html.thead(html.tr(headers)), body),
  );
}

/** @type {<Row>(columns: Column<Row>[], row: Row) => HTMLTableRowElement} */
export const createTableRow = (columns, row) =>
  html.tr(columns.map(({ getCell, className }) => html.td({ class: className }, getCell(row))));

/** @type {WeakMap<HTMLElement, number>} */
const suppressionTimers = new WeakMap();

/**
 * Ignore taps on the buttons of `element` for a moment. After a change of layout, the second half of a double tap
 * would hit another button.
 * @param {HTMLElement} element
 */
export function suppressTaps(element) {
  element.classList.add("ignoring-taps");
  clearTimeout(suppressionTimers.get(element));
  suppressionTimers.set(
    element,
    setTimeout(() => element.classList.remove("ignoring-taps"), DOUBLE_TAP_MS),
  );
}

/**
 * Open a modal dialog. It is removed when it closes.
 * @type {(title: string, ...content: Content[]) => HTMLDialogElement}
 */
export function openDialog(title, ...content) {
  const heading = html.h2({ id: createElementId() }, title);
  const closeButton = createButton("×", () => dialog.close(), { class: "icon", "aria-label": "Close" });
  function handleClose() {
    dialog.remove();
    for (const queue of findAll(document, ".queue")) suppressTaps(queue);
  }
  const dialog = html.dialog(
    { "aria-labelledby": heading.id, onclose: handleClose },
    html.div({ class: "dialog-header" }, heading, closeButton),
    content,
  );
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/**
 * Confirm an action in the page's live region.
 * @param {string} message
 */
export function showToast(message) {
  const toast = html.p(message);
  findAll(document, "#toasts")[0].replaceChildren(toast);
  setTimeout(() => toast.remove(), TOAST_DURATION_MS);
}
