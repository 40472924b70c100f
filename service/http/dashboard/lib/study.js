// Facts derived from a study's definition and its trials.

import { countDigits, createDistinctFormatter, formatReading, MISSING } from "./format.js";

const SCOPES = ["read", "run", "admin"];
/** A continuous setting is shown to at least this fraction of its range. */
const SETTING_RESOLUTION = 1e-3;

/** @typedef {{label: string, parameter: Parameter, index?: number}} Setting One scalar of a point. */

/** @type {(context: PageContext, scope: Scope) => boolean} */
export const hasScope = (context, scope) => SCOPES.indexOf(context.scope) >= SCOPES.indexOf(scope);

/** @param {Record<string, string>} query */
export const getPageUrl = (query) => `#${new URLSearchParams(query)}`;

/** @type {(study: Definition) => Outcome[]} */
export const getOutcomes = (study) =>
  study.outcomes.length ? study.outcomes : [{ name: "value", direction: study.direction }];

/** @param {Definition} study */
export const getObjectives = (study) => getOutcomes(study).filter((each) => each.direction || each.target != null);

/** @param {Definition} study */
export const hasLimits = (study) => study.outcomes.some(({ min, max }) => min != null || max != null);

/** @param {StatusCounts} counts */
export const countTrials = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);

/** @param {Parameter} parameter */
export const getActiveValues = ({ values = [], order, retired }) =>
  (order ?? values).filter((value) => !retired?.includes(value));

/**
 * List the scalars of a point, with each block expanded.
 * @type {(study: Definition) => Setting[]}
 */
export const listSettings = (study) =>
  study.parameters.flatMap((parameter) =>
    parameter.size
      ? Array.from({ length: parameter.size }, (_, index) => ({
          label: `${parameter.name}[${index}]`,
          parameter,
          index,
        }))
      : { label: parameter.name, parameter },
  );

/**
 * Return a setting's value, or undefined if its parameter is inactive.
 * @type {(point: Point | null | undefined, setting: Setting) => Scalar | undefined}
 */
export function getSettingValue(point, { parameter, index = 0 }) {
  if (!point?.params || !Object.hasOwn(point.params, parameter.name)) return undefined;
  const value = point.params[parameter.name];
  return (Array.isArray(value) ? value[index] : value) ?? undefined;
}

/**
 * Return a study's `start` by parameter name. The server also stores it as a flat list, or by entry of a block.
 * @type {(study: Definition) => Params}
 */
export function getStartPoint(study) {
  const { start } = study;
  if (!start || typeof start !== "object") return {};
  const entries = listSettings(study).flatMap((setting, index) => {
    const { label, parameter } = setting;
    const listed = Array.isArray(start) ? start[index] : null;
    const value = Array.isArray(start)
      ? listed !== null && parameter.values
        ? parameter.values[listed]
        : listed
      : (getSettingValue({ params: start }, setting) ?? (Object.hasOwn(start, label) ? start[label] : null));
    return value == null ? [] : { parameter, value };
  });
  const groups = [...Map.groupBy(entries, ({ parameter }) => parameter)];
  return Object.fromEntries(
    groups.map(([{ name, size }, group]) => [name, size ? group.map(({ value }) => Number(value)) : group[0].value]),
  );
}

/**
 * Return a formatter of one setting, with enough digits to distinguish `points`.
 * @type {(setting: Setting, points: Point[]) => (point: Point) => string}
 */
export function createSettingFormatter(setting, points) {
  const formatDistinct = createDistinctFormatter(points.map((point) => getSettingValue(point, setting)));
  const { type, step, log, low, high, max_move: maxMove } = setting.parameter;
  const range = Math.min((high ?? 0) - (low ?? 0), maxMove ?? Infinity);
  return (point) => {
    const value = getSettingValue(point, setting);
    if (typeof value !== "number" || type !== "float" || step) return String(value ?? MISSING);
    return formatDistinct(value, countDigits(value, SETTING_RESOLUTION * (log ? Math.min(value, range) : range)));
  };
}

/** @param {unknown} data */
const formatData = (data) => (typeof data === "string" ? data : JSON.stringify(data));

/**
 * Return a point's active settings, or its candidate and data, as pairs of label and text.
 * @type {(study: Definition, point: Point) => [string, string][]}
 */
export function describePoint(study, point) {
  if (!study.pool) {
    return listSettings(study)
      .filter((setting) => getSettingValue(point, setting) !== undefined)
      .map((setting) => [setting.label, createSettingFormatter(setting, [])(point)]);
  }
  return [["Candidate", point.candidate ?? MISSING], ...describeData(point.data)];
}

/**
 * Return the `data` of a trial or a candidate as pairs of label and text.
 * @type {(data: unknown) => [string, string][]}
 */
export function describeData(data) {
  if (data == null) return [];
  const entries = typeof data === "object" && !Array.isArray(data) ? Object.entries(data) : [["Details", data]];
  return entries.map(([name, value]) => [String(name), formatData(value)]);
}

/** @type {(record: Record<string, number | null>, name: string) => number | null} */
const getOwnValue = (record, name) => (Object.hasOwn(record, name) ? record[name] : null);

/** @type {(trial: TrialVersion, name: string) => number | null} */
export const getReading = ({ values, value }, name) =>
  values ? getOwnValue(values, name) : name === "value" ? value : null;

/** @type {(trial: TrialVersion, name: string) => number | null} */
export const getStandardError = ({ sem }, name) =>
  typeof sem === "number" ? (name === "value" ? sem : null) : getOwnValue(sem ?? {}, name);

/**
 * Return a trial's measured outcomes as pairs of name and text.
 * @type {(study: Definition, trial: TrialVersion) => [string, string][]}
 */
export const describeReadings = (study, trial) =>
  getOutcomes(study)
    .filter(({ name }) => getReading(trial, name) != null)
    .map(({ name }) => {
      const standardError = getStandardError(trial, name);
      return [name, `${getReading(trial, name)}${standardError == null ? "" : ` ± ${standardError}`}`];
    });

/** @param {Limits} limits */
export function describeLimits({ min, max }) {
  if (min != null && max != null) return min === max ? `exactly ${min}` : `${min} to ${max}`;
  return min != null ? `at least ${min}` : max != null ? `at most ${max}` : "";
}

/** @param {Outcome} outcome */
export const describeGoal = ({ direction, target }) =>
  target != null ? `target ${formatReading(target)}` : (direction ?? "");

/** @type {Record<TrialStatus, string>} */
export const STATUS_LABELS = {
  pending: "Pending",
  complete: "Complete",
  failed: "Failed",
  abandoned: "Not run",
  pruned: "Stopped early",
};

/**
 * List the differences between two versions of a trial.
 * @type {(study: Definition, before: TrialVersion, after: TrialVersion) => {label: string, before: string, after: string}[]}
 */
export function compareVersions(study, before, after) {
  const versions = [before, after];
  /** @type {[string, (version: TrialVersion) => unknown][]} */
  const fields = [
    ["Status", (version) => STATUS_LABELS[version.status]],
    ["Candidate", (version) => version.candidate],
    ["Note", (version) => version.note],
    ["Excluded", (version) => (version.excluded ? "yes" : "no")],
    [
      "Details",
      (version) =>
        describeData(version.data)
          .map((pair) => pair.join(": "))
          .join(", ") || null,
    ],
  ];
  for (const { name } of getOutcomes(study)) {
    fields.push([name, (version) => getReading(version, name)]);
    fields.push([`${name} standard error`, (version) => getStandardError(version, name)]);
  }
  for (const setting of listSettings(study)) fields.push([setting.label, createSettingFormatter(setting, versions)]);
  return fields
    .map(([label, getValue]) => {
      const [oldText, newText] = versions.map((version) => String(getValue(version) ?? MISSING));
      return { label, before: oldText, after: newText };
    })
    .filter((change) => change.before !== change.after);
}
