// Creation of the editor's state, empty or from a study.

import { formatForInput } from "../../lib/numbers.js";
import { createRandomId } from "../../lib/storage.js";
import { getOutcomes, getStartPoint } from "../../lib/study.js";

/** @param {number | number[] | undefined} numbers */
const formatList = (numbers) => [numbers].flat().map(formatForInput).join("; ");

/** @type {(text?: string, descriptors?: string) => ChoiceDraft} */
export const createChoiceDraft = (text = "", descriptors = "") => ({ id: createRandomId(), text, descriptors });

/** @type {() => ConditionDraft} */
export const createConditionDraft = () => ({ parameterId: "", choiceIds: [], integers: "" });

/**
 * @param {Parameter} parameter
 * @param {Scalar | number[]} [start]
 * @returns {ParameterDraft}
 */
export function createParameterDraft(parameter = { name: "", type: "float" }, start = undefined) {
  const choices = (parameter.order ?? parameter.values)?.map((value) => ({
    ...createChoiceDraft(String(value), formatList(parameter.vectors?.[parameter.values?.indexOf(value) ?? 0])),
    original: value,
    isRetired: parameter.retired?.includes(value),
  })) ?? [createChoiceDraft(), createChoiceDraft()];
  const startChoice = choices.find(
    (choice) => start !== undefined && "original" in choice && choice.original === start,
  );
  return {
    id: createRandomId(),
    name: parameter.name,
    type: parameter.type,
    low: formatForInput(parameter.low),
    high: formatForInput(parameter.high),
    step: formatForInput(parameter.step),
    maxMove: formatForInput(parameter.max_move),
    size: formatForInput(parameter.size),
    start:
      parameter.type === "choice" ? (startChoice?.id ?? "") : formatList(/** @type {number[] | undefined} */ (start)),
    log: Boolean(parameter.log),
    ordered: Boolean(parameter.ordered),
    hasDescriptors: Boolean(parameter.vectors),
    choices,
    when: [],
  };
}

/** @type {(outcome: Outcome) => OutcomeDraft} */
export const createOutcomeDraft = ({ name, direction, target, min, max, safe }) => ({
  name,
  goal: target != null ? "target" : (direction ?? "none"),
  target: formatForInput(target),
  min: formatForInput(min),
  max: formatForInput(max),
  safe: Boolean(safe),
  isStored: name !== "",
});

/** @type {(conditions: Conditions | null | undefined, parameters: ParameterDraft[]) => ConditionDraft[]} */
const createConditionDrafts = (conditions, parameters) =>
  Object.entries(conditions ?? {}).map(([name, values]) => {
    const parent = parameters.find((parameter) => parameter.name === name);
    const choices = parent?.choices.filter(({ original }) => original !== undefined && values.includes(original));
    return {
      parameterId: parent?.id ?? "",
      choiceIds: choices?.map(({ id }) => id) ?? [],
      integers: parent?.type === "int" ? values.join("; ") : "",
    };
  });

/**
 * Convert a constraint. Weights on single entries of a block, such as `trim[0]`, become one list for the block.
 * @type {(constraint: Constraint, parameters: ParameterDraft[]) => ConstraintDraft}
 */
function createConstraintDraft({ weights, min, max }, parameters) {
  const weightsByName = new Map(Object.entries(weights));
  const terms = parameters.flatMap(({ id, name, size }) => {
    const whole = weightsByName.get(name);
    const entries = Array.from({ length: Number(size) }, (_, index) => weightsByName.get(`${name}[${index}]`));
    if (entries.every((entry) => entry === undefined))
      return whole === undefined ? [] : { parameterId: id, weight: formatList(whole) };
    const base = [whole ?? 0].flat();
    return {
      parameterId: id,
      weight: formatList(entries.map((entry, index) => Number(entry ?? 0) + (base[index] ?? base[0]))),
    };
  });
  return { terms, min: formatForInput(min), max: formatForInput(max) };
}

/** @type {Definition} */
const EMPTY_DEFINITION = {
  name: "",
  parameters: [],
  outcomes: [{ name: "", direction: "maximize" }],
  constraints: [],
  explore: true,
  repeats: false,
  drift: false,
};

/** @type {(study?: Definition) => StudyDraft} */
export function createStudyDraft(study = EMPTY_DEFINITION) {
  const start = new Map(Object.entries(getStartPoint(study)));
  const parameters = study.parameters.map((parameter) => createParameterDraft(parameter, start.get(parameter.name)));
  for (const [index, { when }] of study.parameters.entries())
    parameters[index].when = createConditionDrafts(when, parameters);
  return {
    name: study.name,
    space: study.pool ? "pool" : "parameters",
    poolDimension: formatForInput(study.pool?.dim),
    startCandidate: study.pool ? String(study.start ?? "") : "",
    parameters: parameters.length ? parameters : [createParameterDraft()],
    outcomes: getOutcomes(study).map(createOutcomeDraft),
    constraints: study.constraints.map((constraint) => createConstraintDraft(constraint, parameters)),
    forbidden: study.forbidden?.map((conditions) => createConditionDrafts(conditions, parameters)) ?? [],
    sources: [...(study.sources ?? [])],
    budget: formatForInput(study.budget),
    maxSteps: formatForInput(study.max_steps),
    leaseMinutes: formatForInput(study.lease_seconds && study.lease_seconds / 60),
    seed: formatForInput(study.seed || null),
    explore: study.explore,
    repeats: study.repeats,
    drift: study.drift,
  };
}

/**
 * Return the state for a copy of `study`, under another name and without its retired values.
 * @param {Definition} study
 */
export function createCopyDraft(study) {
  const draft = { ...createStudyDraft(study), name: `${study.name} copy` };
  for (const parameter of draft.parameters) parameter.choices = parameter.choices.filter(({ isRetired }) => !isRetired);
  return draft;
}
