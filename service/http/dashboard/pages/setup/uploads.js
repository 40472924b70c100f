// File uploads, and the dialog that restores a study.

import { createField, createInput, createSubmitButton } from "../../components/fields.js";
import { createForm } from "../../components/form.js";
import { createActions, openDialog } from "../../components/layout.js";
import { post } from "../../lib/api.js";
import { html } from "../../lib/dom.js";
import { getPageUrl } from "../../lib/study.js";
import { ValidationError } from "../../lib/validation.js";

export const TABLE_EXTENSIONS = ".csv,.tsv,.txt,.xlsx";

/** The browser's own type for a file depends on the installed programs, so the extension decides. */
const CONTENT_TYPES = new Map([
  ["xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"],
  ["npy", "application/x-npy"],
  ["zip", "application/zip"],
]);

/** @param {string} extensions */
export const createFileInput = (extensions) => html.input({ type: "file", name: "file", accept: extensions });

/**
 * Send the file that is selected in `input`.
 * @template T
 * @param {string} path
 * @param {HTMLInputElement} input
 * @returns {Promise<T>}
 */
export async function uploadFile(path, input) {
  const file = input.files?.[0];
  if (!file) throw new ValidationError(new Map([[input.name, "Choose a file."]]));
  const extension = file.name.toLowerCase().split(".").at(-1) ?? "";
  return post(path, file, { contentType: CONTENT_TYPES.get(extension) ?? "text/csv" });
}

export function openRestoreDialog() {
  const fileInput = createFileInput(".zip");
  const nameInput = createInput("name");
  async function restoreStudy() {
    const name = nameInput.value.trim();
    /** @type {Study} */
    const study = await uploadFile(name ? `restore?${new URLSearchParams({ name })}` : "restore", fileInput);
    location.hash = getPageUrl({ study: study.name });
  }
  const form = createForm(
    restoreStudy,
    createField("File", fileInput, "A ZIP file from “Download the whole study”."),
    createField("Name", nameInput, "Leave it empty to keep the study's own name."),
    createActions(createSubmitButton("Restore")),
  );
  openDialog("Restore a study", form);
}
