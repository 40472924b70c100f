// Import of a table of results, with a preview of what would be stored.

import { createCheckbox, createField, createInput, createSelect, createSubmitButton } from "../../components/fields.js";
import { createForm } from "../../components/form.js";
import { createActions, createHint, createTable, openDialog, showToast } from "../../components/layout.js";
import { createOutcomeColumns, createSettingColumns } from "../../components/trial-columns.js";
import { ApiError, getStudyPath, hasErrorCode } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";
import { describeError, translateDetail } from "../../lib/messages.js";
import { getOutcomes, STATUS_LABELS } from "../../lib/study.js";
import { createFileInput, TABLE_EXTENSIONS, uploadFile } from "./uploads.js";

const ACTION_LABELS = { added: "New trial", told: "Result", unchanged: "Already stored", skipped: "Skipped" };
const MAX_LISTED_COLUMNS = 12;

/** @param {ImportReply} reply */
const describeCounts = ({ added, told, unchanged, skipped }) =>
  [
    formatCount(added, "new trial"),
    told && formatCount(told, "result for an existing trial", "results for existing trials"),
    unchanged && `${formatCount(unchanged, "row")} already stored`,
    skipped && `${formatCount(skipped, "row")} skipped`,
  ]
    .filter(Boolean)
    .join(", ");

/** @type {(study: Study, reply: ImportReply) => Content} */
function createPreview(study, reply) {
  const rows = reply.preview.flatMap(({ action, trial }) => (trial ? { ...trial, action } : []));
  /** @type {import("../../components/layout.js").Column<typeof rows[number]>[]} */
  const columns = [
    { header: "Row is", getCell: ({ action }) => ACTION_LABELS[action] },
    { header: "Trial", getCell: ({ trial }) => trial },
    { header: "Status", getCell: ({ status }) => STATUS_LABELS[status] },
    ...createOutcomeColumns(study, rows),
    ...createSettingColumns(study, rows),
    { header: "Note", className: "text", getCell: ({ note }) => note },
  ];
  const warnings = reply.notices.map(translateDetail);
  if (reply.ignored_columns.length) warnings.push(`These columns are ignored: ${reply.ignored_columns.join(", ")}.`);
  const isTruncated = rows.length < reply.added + reply.told + reply.unchanged;
  return [
    html.h3("Preview"),
    html.p(`Nothing is saved yet. This file has ${describeCounts(reply)}.`),
    warnings.map((warning) => html.p({ class: "notice warning" }, warning)),
    rows.length > 0 && createTable("Preview", columns, rows),
    isTruncated && createHint(`The first ${rows.length} rows are shown.`),
  ];
}

/** Create the questions that a file can raise. Each is hidden until the server's reply calls for it. */
function createOptionFields() {
  const outsideInput = createCheckbox("outside_bounds");
  const duplicatesSelect = createSelect("duplicates", [
    ["", "Choose…"],
    ["skip", "Skip them: they were imported before"],
    ["add", "Add them: they are true replicates"],
  ]);
  const numbersSelect = createSelect("trial_numbers", [
    ["", "Choose…"],
    ["ignore", "My own numbering: add the rows as new trials"],
    ["match", "This study's trials: the file has what was really set"],
  ]);
  const sheetInput = createInput("sheet");
  const fields = {
    sheet: createField("Worksheet to read", sheetInput),
    outside: createField("Keep rows whose settings are outside the ranges", outsideInput),
    duplicates: createField("Rows that repeat stored results", duplicatesSelect),
    numbers: createField("The file's trial numbers are", numbersSelect),
  };
  return {
    elements: Object.values(fields),
    getQuery: () => ({
      sheet: sheetInput.value,
      outside_bounds: outsideInput.checked,
      duplicates: duplicatesSelect.value,
      trial_numbers: numbersSelect.value,
    }),
    reset() {
      for (const field of Object.values(fields)) field.hidden = true;
      outsideInput.checked = false;
      for (const control of [sheetInput, duplicatesSelect, numbersSelect]) control.value = "";
    },
    /** @type {(reply: ImportReply | null, error?: unknown) => void} */
    revealRelevant(reply, error) {
      const detail = error instanceof ApiError ? error.message : "";
      if (detail.includes("?sheet=")) fields.sheet.hidden = false;
      if (detail.includes("outside its bounds")) fields.outside.hidden = false;
      if (hasErrorCode(error, "duplicate_rows") || (reply?.unchanged && !reply.added && !reply.told))
        fields.duplicates.hidden = false;
      if (hasErrorCode(error, "ambiguous_trial")) fields.numbers.hidden = false;
    },
  };
}

/** @param {StudyContext} context */
export function openImportDialog({ study, refresh }) {
  const fileInput = createFileInput(TABLE_EXTENSIONS);
  const options = createOptionFields();
  const preview = html.div({ class: "stack", role: "status" });
  const actions = createActions(createSubmitButton("Import"));
  let previewCount = 0;
  /** @type {(isDryRun: boolean) => Promise<ImportReply>} */
  const sendFile = (isDryRun) =>
    uploadFile(getStudyPath(study.name, "trials", { ...options.getQuery(), dry_run: isDryRun }), fileInput);

  /** @param {Event} event */
  async function updatePreview({ target }) {
    const previewIndex = ++previewCount;
    if (target === fileInput) options.reset();
    actions.hidden = true;
    replaceContent(preview, fileInput.value !== "" && createHint("Reading the file…"));
    if (!fileInput.value) return;
    try {
      const reply = await sendFile(true);
      if (previewIndex !== previewCount) return;
      options.revealRelevant(reply);
      actions.hidden = reply.added + reply.told === 0;
      replaceContent(preview, createPreview(study, reply));
    } catch (error) {
      if (previewIndex !== previewCount) return;
      options.revealRelevant(null, error);
      const message =
        error instanceof ApiError && error.status === 409
          ? translateDetail(error.message)
          : describeError(error).message;
      replaceContent(preview, html.p({ class: "error" }, message));
    }
  }

  async function importFile() {
    if (actions.hidden) return; // Enter was pressed before there was a preview.
    const reply = await sendFile(false);
    dialog.close();
    showToast(`Imported: ${describeCounts(reply)}.`);
    await refresh();
  }

  const settingNames = createSettingColumns(study, [], MAX_LISTED_COLUMNS).map(({ header }) => header);
  const columnNames = [
    ...settingNames,
    settingNames.length === MAX_LISTED_COLUMNS && "…",
    ...getOutcomes(study).map(({ name }) => name),
  ];
  const hint = `An Excel or CSV file with these columns: ${columnNames.filter(Boolean).join(", ")}.`;
  const form = createForm(importFile, createField("File", fileInput, hint), options.elements, preview, actions);
  form.addEventListener("change", updatePreview);
  options.reset();
  actions.hidden = true;
  const dialog = openDialog("Import results", form);
}
