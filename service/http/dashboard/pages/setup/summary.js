// A study's definition, for reading.

import { createCard, createDescriptionList, createTable } from "../../components/layout.js";
import { html } from "../../lib/dom.js";
import { formatCount, formatNumber, formatTime } from "../../lib/format.js";
import { describeGoal, describeLimits, getActiveValues, getOutcomes, getStartPoint } from "../../lib/study.js";

export const TYPE_LABELS = { float: "Number", int: "Whole number", choice: "Choice" };
const MAX_LISTED_VALUES = 30;

/** @param {Conditions} conditions */
const describeConditions = (conditions) =>
  Object.entries(conditions)
    .map(([name, values]) => `${name} is ${values.join(" or ")}`)
    .join(", and ");

/** @param {Parameter} parameter */
function describeDomain(parameter) {
  if (parameter.type !== "choice") return `${parameter.low} to ${parameter.high}`;
  const values = getActiveValues(parameter);
  const tags = values.slice(0, MAX_LISTED_VALUES).map((value) => html.span({ class: "badge" }, String(value)));
  return [tags, values.length > tags.length && ` and ${values.length - tags.length} more`];
}

/** @type {(parameter: Parameter, start: Params) => string} */
const describeDetails = ({ name, step, log, max_move: maxMove, size, ordered, vectors, retired, when }, start) =>
  [
    step && `in steps of ${step}`,
    log && "logarithmic scale",
    maxMove && `moves at most ${maxMove} at a time`,
    size && `a block of ${size}`,
    ordered && "ordered",
    vectors && `${formatCount(vectors[0].length, "descriptor")} each`,
    retired?.length && `retired: ${retired.join(", ")}`,
    when && `only when ${describeConditions(when)}`,
    Object.hasOwn(start, name) && `starts at ${[start[name]].flat().join(", ")}`,
  ]
    .filter(Boolean)
    .join("; ");

/** @param {Constraint} constraint */
function describeConstraint(constraint) {
  const terms = Object.entries(constraint.weights).map(([name, weight]) =>
    Array.isArray(weight) ? `(${weight.join(", ")}) × ${name}` : weight === 1 ? name : `${weight} × ${name}`,
  );
  return `The total of ${terms.join(" + ")} must be ${describeLimits(constraint)}.`;
}

/** @type {(study: Study) => [string, Content][]} */
function listOptions(study) {
  /** @type {[string, string | number | null | undefined][]} */
  const options = [
    ["Budget", study.budget ? formatCount(study.budget, "trial") : "none"],
    ["Steps per trial", study.max_steps],
    ["Time limit of a trial", study.lease_seconds && `${formatNumber(study.lease_seconds / 60)} min`],
    ["Learns from", study.sources?.join(", ") || null],
    ["Descriptors per candidate", study.pool?.dim],
    ["First candidate", typeof study.start === "string" ? study.start : null],
    ["Search", study.explore ? "the whole range" : "near the current settings"],
    ["Repeats settings", study.repeats ? "yes" : "no"],
    ["Follows drift", study.drift ? "yes" : "no"],
    ["Random seed", study.seed],
    ["Created", formatTime(study.created_at)],
  ];
  return options.filter(([, value]) => value != null);
}

/** @type {(study: Study) => Content} */
export function createDefinitionCards(study) {
  const start = getStartPoint(study);
  /** @type {import("../../components/layout.js").Column<Parameter>[]} */
  const parameterColumns = [
    { header: "Name", className: "name", getCell: ({ name }) => name },
    { header: "Kind", getCell: ({ type }) => TYPE_LABELS[type] },
    { header: "Range or values", className: "wrap", getCell: describeDomain },
    { header: "Details", className: "wrap", getCell: (parameter) => describeDetails(parameter, start) },
  ];
  /** @type {import("../../components/layout.js").Column<Outcome>[]} */
  const outcomeColumns = [
    { header: "Name", className: "name", getCell: ({ name }) => name },
    { header: "Goal", getCell: (outcome) => describeGoal(outcome) || "none" },
    {
      header: "Limits",
      className: "wrap",
      getCell: (outcome) => (describeLimits(outcome) || "none") + (outcome.safe ? ", in every trial" : ""),
    },
  ];
  const rules = [
    ...study.constraints.map(describeConstraint),
    ...(study.forbidden ?? []).map((conditions) => `Never suggested: ${describeConditions(conditions)}.`),
  ];
  return [
    !study.pool && createCard("Parameters", createTable("Table of parameters", parameterColumns, study.parameters)),
    createCard("Outcomes", createTable("Table of outcomes", outcomeColumns, getOutcomes(study))),
    rules.length > 0 &&
      createCard(
        "Rules",
        html.ul(
          { class: "rules" },
          rules.map((rule) => html.li(rule)),
        ),
      ),
    createCard("Options", createDescriptionList(listOptions(study), "compact")),
  ];
}
