// The Trials tab: a table that the server sorts, filters and pages.

import {
  createButton,
  createField,
  createInput,
  createNumberInput,
  createSelect,
  createSubmitButton,
} from "../../components/fields.js";
import { createActionButton, createForm } from "../../components/form.js";
import { createActions, createHint, createTable } from "../../components/layout.js";
import {
  createOutcomeColumns,
  createSettingColumns,
  createStatusBadges,
  MAX_SETTING_COLUMNS,
} from "../../components/trial-columns.js";
import { downloadFile, getJson, getStudyPath } from "../../lib/api.js";
import { html, replaceContent } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";
import { getObjectives, hasLimits, hasScope, listSettings, STATUS_LABELS } from "../../lib/study.js";
import { openImportDialog } from "../setup/import-dialog.js";
import { createTrialButton, openTrialDialog } from "./dialog.js";

const PAGE_SIZE = 50;

/** @typedef {import("../../components/trial-columns.js").SortableColumn<Trial>} TrialColumn */

/**
 * Return the options of the filter, as pairs of query string and label.
 * @param {Study} study
 */
const listFilters = (study) => [
  ["", "All trials"],
  ...Object.entries(STATUS_LABELS)
    .filter(([status]) => status !== "pruned" || study.max_steps)
    .map(([status, label]) => [`status=${status}`, label]),
  ["status=abandoned&awaiting=true", "Expired"],
  ...(hasLimits(study)
    ? [
        ["feasible=true", "Within the limits"],
        ["feasible=false", "Infeasible"],
      ]
    : []),
  ["excluded=true", "Excluded"],
];

/** @param {StudyContext} context */
function createJumpForm(context) {
  const input = createNumberInput("trial", "", { inputmode: "numeric" });
  return createForm(
    (validator) => {
      const trialNumber = validator.readNumber("trial", input.value, { required: true, integer: true, min: 0 });
      validator.throwIfInvalid();
      return openTrialDialog(context, trialNumber ?? 0);
    },
    html.div({ class: "ask-row" }, createField("Trial number", input), createSubmitButton("Open", "")),
  );
}

/** @type {(context: StudyContext) => Tab} */
export function createTab(context) {
  const { name } = context.study;
  const view = { sort: "trial", reverse: true, offset: 0 };
  const searchInput = createInput("search", "", { type: "search", oninput: () => changeView({}) });
  const filterSelect = createSelect("filter", listFilters(context.study), "", { onchange: () => changeView({}) });
  const bestFirstButton = createButton("Best first", () => changeView({ sort: "value", reverse: false }));
  const [tableContainer, pager] = [html.div(), html.div({ class: "page-header" })];

  /** @param {Partial<typeof view>} changes */
  function changeView(changes) {
    Object.assign(view, { offset: 0 }, changes);
    context.refresh({ force: true });
  }

  /** @type {(column: TrialColumn) => TrialColumn} */
  function addSortButton(column) {
    const { sortKey, header } = column;
    if (!sortKey) return column;
    const isSorted = sortKey === view.sort;
    const toggleSort = () => changeView({ sort: sortKey, reverse: isSorted && !view.reverse });
    const button = createButton(header, toggleSort, { class: "sort", "data-key": `sort ${sortKey}` });
    return { ...column, header: button, sort: isSorted ? (view.reverse ? "descending" : "ascending") : undefined };
  }

  /** @type {(trials: Trial[]) => TrialColumn[]} */
  const createColumns = (trials) => [
    { header: "Trial", sortKey: "trial", getCell: ({ trial }) => createTrialButton(context, trial) },
    { header: "Status", getCell: (trial) => createStatusBadges(context.study, trial) },
    ...createOutcomeColumns(context.study, trials),
    ...createSettingColumns(context.study, trials),
    { header: "Note", className: "text", getCell: (trial) => trial.note },
  ];

  /** @param {TrialPage} page */
  function showPager({ trials, total }) {
    /** @type {(label: string, offset: number) => HTMLElement} */
    const createPageButton = (label, offset) => {
      const isValid = offset >= 0 && offset < total;
      return createButton(label, () => isValid && changeView({ offset }), { "aria-disabled": !isValid && "true" });
    };
    const range = `${view.offset + 1} to ${view.offset + trials.length} of ${formatCount(total, "trial")}`;
    const isFiltered = filterSelect.value || searchInput.value.trim();
    replaceContent(
      pager,
      createHint(trials.length ? range : isFiltered ? "No trial matches." : "There is no trial yet."),
      (total > PAGE_SIZE || view.offset > 0) &&
        createActions(
          createPageButton("Previous", view.offset - PAGE_SIZE),
          createPageButton("Next", view.offset + PAGE_SIZE),
        ),
    );
  }

  async function update() {
    const filter = Object.fromEntries(new URLSearchParams(filterSelect.value));
    /** @type {TrialPage} */
    const page = await getJson(
      getStudyPath(name, "trials", { ...view, ...filter, search: searchInput.value.trim(), limit: PAGE_SIZE }),
    );
    const table =
      page.trials.length > 0 && createTable("Trials", createColumns(page.trials).map(addSortButton), page.trials);
    replaceContent(tableContainer, table);
    bestFirstButton.ariaPressed = String(view.sort === "value");
    showPager(page);
  }

  const searchLabel = context.study.pool ? "Search notes and candidates" : "Search notes";
  const element = html.div(
    { class: "card" },
    html.div(
      { class: "filters" },
      createField(searchLabel, searchInput),
      createField("Show", filterSelect),
      getObjectives(context.study).length === 1 && bestFirstButton,
      createActions(
        hasScope(context, "run") && createButton("Import results", () => openImportDialog(context)),
        createActionButton("Download table", () => downloadFile(getStudyPath(name, "trials.csv"), `${name}.csv`)),
      ),
    ),
    tableContainer,
    listSettings(context.study).length > MAX_SETTING_COLUMNS &&
      createHint(`The table shows the first ${MAX_SETTING_COLUMNS} settings. Open a trial to see all of them.`),
    pager,
    createJumpForm(context),
  );
  return { element, update };
}
