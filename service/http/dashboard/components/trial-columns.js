// The columns that tables of trials share.

import { createDistinctFormatter, MISSING } from "../lib/format.js";
import { createSettingFormatter, getOutcomes, getReading, listSettings, STATUS_LABELS } from "../lib/study.js";
import { createBadge } from "./layout.js";

/** A table shows this many settings. A trial's dialog shows all. */
export const MAX_SETTING_COLUMNS = 40;

/**
 * @template Row
 * @typedef {import("./layout.js").Column<Row> & {sortKey?: string}} SortableColumn
 */

/** @type {(study: Definition, points: Point[], limit?: number) => SortableColumn<Point>[]} */
export function createSettingColumns(study, points, limit = MAX_SETTING_COLUMNS) {
  if (study.pool) return [{ header: "Candidate", getCell: (point) => point.candidate ?? MISSING }];
  return listSettings(study)
    .slice(0, limit)
    .map((setting) => ({
      header: setting.label,
      getCell: createSettingFormatter(setting, points),
      className: setting.parameter.type === "choice" ? "text" : "numeric",
      sortKey: `params.${setting.label}`,
    }));
}

/** @type {(study: Definition, trials: Trial[]) => SortableColumn<Trial>[]} */
export const createOutcomeColumns = (study, trials) =>
  getOutcomes(study).map(({ name }) => {
    const formatDistinct = createDistinctFormatter(trials.map((trial) => getReading(trial, name)));
    return {
      header: name,
      getCell: (trial) => formatDistinct(getReading(trial, name)),
      className: "numeric strong",
      sortKey: `values.${name}`,
    };
  });

const STATUS_TONES = /** @type {const} */ ({
  pending: "accent",
  complete: "good",
  failed: "bad",
  abandoned: "",
  pruned: "",
});

/** @type {(study: Study, trial: Trial) => Content} */
export const createStatusBadges = (study, trial) => [
  trial.expired
    ? createBadge("Expired", "warning")
    : createBadge(STATUS_LABELS[trial.status], STATUS_TONES[trial.status]),
  trial.trial === study.best?.trial && createBadge("Best", "accent"),
  trial.feasible === false && createBadge("Infeasible", "warning"),
  trial.excluded && createBadge("Excluded"),
  trial.history.length > 0 && createBadge("Changed"),
];
