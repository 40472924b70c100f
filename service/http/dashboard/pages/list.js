// The list of studies.

import { createButton, createField, createInput, createSelect } from "../components/fields.js";
import { createActions, createBadge, createHint, createTable, createTableRow } from "../components/layout.js";
import { getJson } from "../lib/api.js";
import { html } from "../lib/dom.js";
import { formatAge, formatCount, formatReading, formatTime } from "../lib/format.js";
import { countTrials, getPageUrl, hasScope } from "../lib/study.js";
import { openRestoreDialog } from "./setup/uploads.js";

const STATUS_TONES = /** @type {const} */ ({
  Running: "accent",
  Idle: "",
  New: "",
  Paused: "warning",
  Finished: "good",
});

/** Rows that are shown at first, and added by each "Show more". The layout of a thousand takes half a second. */
const PAGE_SIZE = 200;

/** The filters, the number of rows and the scroll offset, for the return from a study. */
const viewState = { search: "", status: "", maxRowCount: PAGE_SIZE, scrollTop: 0 };

/** @type {(study: StudySummary) => keyof typeof STATUS_TONES} */
function getStatus({ paused, done, counts }) {
  if (paused) return "Paused";
  if (counts.pending) return "Running";
  return done ? "Finished" : countTrials(counts) ? "Idle" : "New";
}

/** @type {import("../components/layout.js").Column<StudySummary>[]} */
const COLUMNS = [
  { header: "Study", className: "name", getCell: ({ name }) => html.a({ href: getPageUrl({ study: name }) }, name) },
  {
    header: "Status",
    className: "status",
    getCell: (study) => createBadge(getStatus(study), STATUS_TONES[getStatus(study)]),
  },
  { header: "Objective", className: "text desktop-only", getCell: (study) => study.objectives.join(", ") },
  { header: "Best", className: "numeric desktop-only", getCell: (study) => formatReading(study.best_value) },
  { header: "Results", className: "numeric desktop-only", getCell: (study) => study.counts.complete ?? 0 },
  { header: "Pending", className: "numeric desktop-only", getCell: (study) => study.counts.pending ?? 0 },
  {
    header: "Last activity",
    className: "numeric age",
    getCell: ({ last_activity_at: time }) => html.time({ datetime: time, title: formatTime(time) }, formatAge(time)),
  },
];

/** @type {(context: PageContext) => Promise<Page>} */
export async function createListPage(context) {
  /** @type {Map<string, {study: StudySummary, signature: string, row: HTMLTableRowElement}>} */
  const entries = new Map();
  const table = createTable("Studies", COLUMNS, []);
  const body = /** @type {HTMLElement} */ (table.querySelector("tbody"));
  const summary = createHint();
  const searchInput = createInput("search", viewState.search, { type: "search", oninput: applyFilters });
  const statusOptions = [["", "Any"], ...Object.keys(STATUS_TONES).map((status) => [status, status])];
  const statusSelect = createSelect("status", statusOptions, viewState.status, { onchange: applyFilters });
  const moreActions = createActions(
    createButton("Show more", () => {
      viewState.maxRowCount += PAGE_SIZE;
      applyFilters();
    }),
  );
  summary.role = "status";

  function applyFilters() {
    Object.assign(viewState, { search: searchInput.value, status: statusSelect.value });
    const search = viewState.search.trim().toLowerCase();
    let matchCount = 0;
    for (const { study, row } of [...entries.values()].reverse()) {
      const isMatch = study.name.toLowerCase().includes(search) && ["", getStatus(study)].includes(viewState.status);
      matchCount += Number(isMatch);
      row.hidden = !isMatch || matchCount > viewState.maxRowCount;
    }
    moreActions.hidden = matchCount <= viewState.maxRowCount;
    table.hidden = matchCount === 0;
    const total = formatCount(entries.size, "study", "studies");
    const text = !entries.size
      ? "There is no study yet."
      : matchCount < entries.size
        ? `${matchCount} of ${total}`
        : total;
    if (summary.textContent !== text) summary.textContent = text;
  }

  /** Rows are updated in place and never reordered, so that nothing moves while the user reads or taps. */
  async function loadStudies() {
    /** @type {{studies: StudySummary[]}} */
    const { studies } = await getJson("summaries");
    const names = new Set(studies.map(({ name }) => name));
    for (const [name, { row }] of entries) if (!names.has(name) && entries.delete(name)) row.remove();
    for (const study of studies.sort((a, b) => Date.parse(a.last_activity_at) - Date.parse(b.last_activity_at))) {
      const signature = JSON.stringify(study) + formatAge(study.last_activity_at);
      const entry = entries.get(study.name);
      if (entry?.signature === signature) continue;
      const row = createTableRow(COLUMNS, study);
      // The first cell is kept, because its link may have the focus.
      if (entry) for (const cell of [...entry.row.cells].slice(1)) cell.replaceWith(row.cells[1]);
      else body.prepend(row);
      entries.set(study.name, { study, signature, row: entry?.row ?? row });
    }
    applyFilters();
  }

  await loadStudies();
  let isFirstUpdate = true;
  const adminActions = createActions(
    createButton("Restore from a file", openRestoreDialog),
    html.a({ href: "#new", class: "button primary" }, "New study"),
  );
  const element = html.div(
    { class: "stack study-list", onclick: () => Object.assign(viewState, { scrollTop: scrollY }) },
    html.div(
      { class: "page-header" },
      html.h1({ tabindex: -1 }, "Studies"),
      hasScope(context, "admin") && adminActions,
    ),
    html.div(
      { class: "card" },
      html.div({ class: "filters" }, createField("Search", searchInput), createField("Status", statusSelect), summary),
      table,
      moreActions,
    ),
  );
  return {
    title: "Studies",
    element,
    async update() {
      if (!isFirstUpdate) return loadStudies();
      isFirstUpdate = false;
      scrollTo(0, viewState.scrollTop);
    },
  };
}
