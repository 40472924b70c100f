// The candidates of a pool: listing, adding and withdrawing.

import { createButton, createCheckbox, createField, createSubmitButton } from "../../components/fields.js";
import { createActionButton, createForm } from "../../components/form.js";
import {
  createActions,
  createBadge,
  createCard,
  createHint,
  createTable,
  openDialog,
  showToast,
} from "../../components/layout.js";
import { getJson, getStudyPath, hasErrorCode, post } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";
import { describeData, hasScope } from "../../lib/study.js";
import { createFileInput, TABLE_EXTENSIONS, uploadFile } from "./uploads.js";

const PAGE_SIZE = 20;

/** @typedef {{id: string, data: unknown, withdrawn: boolean}} Candidate */

/** @param {StudyContext} context */
function openUploadDialog({ study, refresh }) {
  const fileInput = createFileInput(`${TABLE_EXTENSIONS},.npy`);
  const duplicatesInput = createCheckbox("duplicates");
  const duplicatesField = createField("Add them although they repeat earlier candidates", duplicatesInput);
  duplicatesField.hidden = true;

  async function addCandidates() {
    const path = getStudyPath(study.name, "candidates", { duplicates: duplicatesInput.checked ? "add" : undefined });
    try {
      /** @type {{added: number}} */
      const { added } = await uploadFile(path, fileInput);
      showToast(`Added ${formatCount(added, "candidate")}.`);
    } catch (error) {
      if (hasErrorCode(error, "duplicate_rows")) duplicatesField.hidden = false;
      throw error;
    }
    dialog.close();
    await refresh();
  }

  const columns = formatCount(study.pool?.dim ?? 0, "column");
  const hint = `An Excel or CSV file with one row for each candidate: a column “id” for its name, and ${columns} of numbers.`;
  const form = createForm(
    addCandidates,
    createField("File", fileInput, hint),
    duplicatesField,
    createActions(createSubmitButton("Add")),
  );
  const dialog = openDialog("Add candidates", form);
}

/** @type {(context: StudyContext, id: string) => void} */
function openWithdrawDialog({ study, refresh }, id) {
  async function withdrawCandidate() {
    await post(getStudyPath(study.name, "candidates/withdraw"), { ids: [id] });
    dialog.close();
    await refresh({ force: true });
  }
  const dialog = openDialog(
    `Withdraw ${id}?`,
    html.p("It will never be suggested again. Its results are kept."),
    createActions(
      createActionButton("Withdraw", withdrawCandidate, "danger"),
      createButton("Cancel", () => dialog.close()),
    ),
  );
}

/** @type {(context: StudyContext) => Tab} */
export function createCandidatePanel(context) {
  const isAdmin = hasScope(context, "admin");
  const body = html.div({ class: "stack" });
  /** The cursor of each page up to the current one. */
  const cursors = ["0"];

  /** @type {import("../../components/layout.js").Column<Candidate>[]} */
  const columns = [
    { header: "Candidate", className: "text", getCell: ({ id }) => id },
    {
      header: "Details",
      className: "text",
      getCell: ({ data }) =>
        describeData(data)
          .map(([, text]) => text)
          .join(", "),
    },
    {
      header: "Status",
      getCell({ id, withdrawn }) {
        if (withdrawn || !isAdmin) return createBadge(withdrawn ? "Withdrawn" : "Active");
        return createButton("Withdraw", () => openWithdrawDialog(context, id), {
          class: "link",
          "aria-label": `Withdraw ${id}`,
          "data-key": id,
        });
      },
    },
  ];

  /** @type {(label: string, changePage: () => unknown) => HTMLElement} */
  const createPageButton = (label, changePage) =>
    createButton(label, () => {
      changePage();
      context.refresh({ force: true });
    });

  async function update() {
    const pageCount = cursors.length;
    /** @type {{candidates: Candidate[], next: string | null}} */
    const { candidates, next } = await getJson(
      getStudyPath(context.study.name, "candidates", { limit: PAGE_SIZE, cursor: cursors.at(-1) }),
    );
    replaceContent(
      body,
      createHint(
        candidates.length
          ? formatCount(context.study.candidates ?? 0, "candidate")
          : "There is no candidate yet. Trials need at least one.",
      ),
      candidates.length > 0 && createTable("Candidates", columns, candidates),
      createActions(
        isAdmin && createButton("Add candidates", () => openUploadDialog(context), { class: "primary" }),
        pageCount > 1 && createPageButton("Previous", () => cursors.splice(pageCount - 1)),
        next !== null && createPageButton("Next", () => cursors.splice(pageCount, Infinity, next)),
      ),
    );
  }

  return { element: createCard("Candidates", body), update };
}
