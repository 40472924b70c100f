// The sheet of the trials that wait for a result, to download, print and upload again.

import { createButton } from "../../components/fields.js";
import { createActionButton } from "../../components/form.js";
import { createActions, createCard, createHint, createTable } from "../../components/layout.js";
import { createSettingColumns } from "../../components/trial-columns.js";
import { downloadFile, getStudyPath } from "../../lib/api.js";
import { html } from "../../lib/dom.js";
import { formatTime } from "../../lib/format.js";
import { getOutcomes } from "../../lib/study.js";
import { openImportDialog } from "../setup/import-dialog.js";
import { fetchAwaitingTrials } from "./queue.js";

/** A printed table has at most this many columns of settings; further ones go into another table. */
const PRINTED_SETTING_COUNT = 8;

/** @param {Study} study */
async function printSheet(study) {
  const { trials } = await fetchAwaitingTrials(study.name, Infinity);
  const settingColumns = createSettingColumns(study, trials, Infinity);
  const numberColumn = { header: "Trial", getCell: (/** @type {Trial} */ trial) => trial.trial };
  const blankColumns = [...getOutcomes(study).map(({ name }) => name), "Note"].map((header) => ({
    header,
    className: "blank",
    getCell: () => "",
  }));
  const tables = [];
  for (let start = 0; start < settingColumns.length; start += PRINTED_SETTING_COUNT) {
    const isLast = start + PRINTED_SETTING_COUNT >= settingColumns.length;
    const columns = [
      numberColumn,
      ...settingColumns.slice(start, start + PRINTED_SETTING_COUNT),
      ...(isLast ? blankColumns : []),
    ];
    tables.push(createTable("Sheet", columns, trials));
  }
  document.querySelector(".print-sheet")?.remove();
  const sheet = html.div(
    { class: "print-sheet" },
    html.h1(study.name),
    html.p(formatTime(new Date().toISOString())),
    tables,
  );
  document.body.append(sheet);
  addEventListener("afterprint", () => sheet.remove(), { once: true });
  print();
}

/** @param {StudyContext} context */
export function createSheetCard(context) {
  const { name } = context.study;
  const downloadSheet = () => downloadFile(getStudyPath(name, "trials.csv", { awaiting: true }), `${name} sheet.csv`);
  return createCard(
    "Batch sheet",
    createHint("The waiting trials as a table, to take to the bench or to fill in with a spreadsheet."),
    createActions(
      createActionButton("Print", () => printSheet(context.study)),
      createActionButton("Download", downloadSheet),
      createButton("Upload results", () => openImportDialog(context)),
    ),
  );
}
