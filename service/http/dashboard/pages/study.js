// A study's page: its heading, and one of its tabs.

import { createBadge } from "../components/layout.js";
import { getJson, getStudyPath } from "../lib/api.js";
import { html, replaceContent } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { describeGoal, getObjectives, getPageUrl, hasScope, STATUS_LABELS } from "../lib/study.js";

/** Each tab's module is loaded on demand. */
const TABS = [
  { id: "setup", label: "Set up", loadModule: () => import("./setup/tab.js") },
  { id: "run", label: "Run", loadModule: () => import("./run/tab.js") },
  { id: "decide", label: "Decide", loadModule: () => import("./decide/tab.js") },
  { id: "trials", label: "Trials", loadModule: () => import("./trials/tab.js") },
];

/** @param {Study} study */
function describeStudy(study) {
  const goals = getObjectives(study).map((outcome) =>
    outcome.target == null ? `${outcome.direction} ${outcome.name}` : `${outcome.name} at ${describeGoal(outcome)}`,
  );
  const counts = Object.entries(STATUS_LABELS).flatMap(([status, label]) => {
    const count = study.counts[/** @type {TrialStatus} */ (status)];
    return count ? formatCount(count, label, label).toLowerCase() : [];
  });
  return [goals.join(", "), ...counts, study.budget && `budget ${study.budget}`].filter(Boolean).join(" · ");
}

/**
 * Return a value that changes whenever the study's definition does.
 * @param {Study} study
 */
const getDefinitionSignature = ({ study_id, parameters, outcomes }) => JSON.stringify([study_id, parameters, outcomes]);

/** @type {(name: string, tabId: string | null, pageContext: PageContext) => Promise<Page>} */
export async function createStudyPage(name, tabId, pageContext) {
  const tabs = TABS.filter(({ id }) => id !== "run" || hasScope(pageContext, "run"));
  const currentTab = tabs.find(({ id }) => id === tabId) ?? tabs[1];
  /** @type {() => Promise<Study>} */
  const fetchStudy = () => getJson(getStudyPath(name));
  const [study, { createTab }] = await Promise.all([fetchStudy(), currentTab.loadModule()]);
  /** @type {StudyContext} */
  const context = {
    ...pageContext,
    study,
    refresh({ force = false } = {}) {
      viewRevision += Number(force);
      return pageContext.refresh();
    },
  };
  const [badges, summary, content] = [html.span(), html.p({ class: "hint" }), html.div()];
  /** @type {Tab | undefined} */
  let tab;
  let shownSignature = "";
  let viewRevision = 0;

  async function update() {
    const previous = context.study;
    if (tab) context.study = await fetchStudy();
    // Forms are built for one definition. Their drafts carry what was typed over to the new ones.
    if (!tab || getDefinitionSignature(previous) !== getDefinitionSignature(context.study)) {
      tab = createTab(context);
      replaceContent(content, tab.element);
      shownSignature = "";
    }
    const signature = JSON.stringify([context.study, viewRevision]);
    if (signature === shownSignature) return;
    replaceContent(badges, context.study.paused && createBadge("Paused", "warning"));
    summary.textContent = describeStudy(context.study);
    await tab.update();
    shownSignature = signature;
  }

  const links = tabs.map(({ id, label }) =>
    html.a(
      {
        href: getPageUrl({ study: name, tab: id }),
        "aria-current": id === currentTab.id && "page",
        "data-key": `tab ${id}`,
      },
      label,
    ),
  );
  const header = html.div(
    { class: "study-header" },
    html.div(html.div({ class: "title-row" }, html.h1({ tabindex: -1 }, name), badges), summary),
    html.nav({ class: "tabs", "aria-label": "Sections of the study" }, links),
  );
  return { title: `${name} · ${currentTab.label}`, element: html.div({ class: "stack" }, header, content), update };
}
