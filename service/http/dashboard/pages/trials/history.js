// What a trial records besides its result: the suggestion, the reported steps and the changes.

import { createStaticChart } from "../../charts/chart.js";
import { createLearningCurveSpec } from "../../charts/results.js";
import { createDescriptionList } from "../../components/layout.js";
import { html } from "../../lib/dom.js";
import { formatTime } from "../../lib/format.js";
import { compareVersions, describeData } from "../../lib/study.js";

/** @type {(study: Study, before: TrialVersion, after: TrialVersion) => HTMLElement} */
export const createChangeList = (study, before, after) =>
  html.ul(
    { class: "changes" },
    compareVersions(study, before, after).map((change) =>
      html.li(`${change.label}: `, html.del(change.before), " → ", html.ins(change.after)),
    ),
  );

/** @type {(study: Study, trial: Trial) => Content} */
function createCurveSection(study, { trial, status, reports }) {
  const measured = reports?.filter(({ value }) => value !== null) ?? [];
  if (!measured.length) return null;
  const curve = {
    trial,
    status,
    steps: measured.map(({ step }) => step),
    values: measured.map(({ value }) => Number(value)),
  };
  const spec = { ...createLearningCurveSpec(study, [curve]), height: 180, hasLegend: false };
  return [html.h3("Learning curve"), createStaticChart(spec)];
}

/** @type {(study: Study, trial: Trial) => Content} */
export function createRecordSections(study, trial) {
  const versions = [...trial.history, trial];
  const changes = trial.history.map((version, index) =>
    html.li(
      html.time({ datetime: version.until }, formatTime(version.until)),
      createChangeList(study, version, versions[index + 1]),
    ),
  );
  const details = describeData(trial.data);
  return [
    trial.suggested && [
      html.h3("Set differently than suggested"),
      createChangeList(
        study,
        { ...trial, params: trial.suggested.params, candidate: trial.suggested.candidate },
        trial,
      ),
    ],
    createCurveSection(study, trial),
    details.length > 0 && [html.h3("Details"), createDescriptionList(details, "compact")],
    changes.length > 0 && [html.h3("History"), html.ol({ class: "history", reversed: true }, changes.reverse())],
  ];
}
