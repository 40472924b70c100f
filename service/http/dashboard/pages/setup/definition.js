// Validation of the editor's state, and its conversion to a definition. Field names are the server's paths.

/** @typedef {import("../../lib/validation.js").Validator} Validator */

const STUDY_NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_ .-]*$/u;
const MAX_OBJECTIVES = 4;

/** @type {(a: unknown, b: unknown) => boolean} */
export const isEqual = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * Return `fields` without those that are null, false or an empty list, which the server takes as defaults.
 * @template {object} T
 * @param {T} fields
 */
export const omitUnset = (fields) =>
  /** @type {T} */ (
    Object.fromEntries(
      Object.entries(fields).filter(([, value]) => value != null && value !== false && !isEqual(value, [])),
    )
  );

/**
 * Return a choice's value. Text that is exactly how a number is printed becomes that number.
 * @type {(choice: ChoiceDraft) => Scalar}
 */
function getChoiceValue({ text, original }) {
  if (original !== undefined && text === String(original)) return original;
  const trimmed = text.trim();
  return Number.isFinite(Number(trimmed)) && String(Number(trimmed)) === trimmed ? Number(trimmed) : trimmed;
}

/** @type {(validator: Validator, names: string[], getField: (index: number) => string) => void} */
function validateNames(validator, names, getField) {
  const seen = new Set();
  for (const [index, name] of names.entries()) {
    if (!name) validator.addError(getField(index), "Enter a name.");
    else if (seen.has(name)) validator.addError(getField(index), "This is already used above.");
    seen.add(name);
  }
}

/** @type {(validator: Validator, path: string, limits: {min: string, max: string}) => Limits} */
function readLimits(validator, path, limits) {
  const min = validator.readNumber(`${path}.min`, limits.min);
  const max = validator.readNumber(`${path}.max`, limits.max);
  if (min !== null && max !== null && min > max) validator.addError(`${path}.max`, `This must be at least ${min}.`);
  return { min, max };
}

/**
 * Return the parameters that a condition can name.
 * @type {(parameters: ParameterDraft[]) => ParameterDraft[]}
 */
export const listDiscreteParameters = (parameters) =>
  parameters.filter(({ type, size }) => type === "choice" || (type === "int" && !size.trim()));

/** @type {(validator: Validator, path: string, conditions: ConditionDraft[], parents: ParameterDraft[]) => Conditions} */
function readConditions(validator, path, conditions, parents) {
  const valuesByName = new Map();
  for (const [index, { parameterId, choiceIds, integers }] of conditions.entries()) {
    const field = `${path}[${index}]`;
    const parent = listDiscreteParameters(parents).find(({ id }) => id === parameterId);
    if (!parent || valuesByName.has(parent.name.trim())) {
      validator.addError(
        `${field}.parameter`,
        parent ? "This parameter is already named above." : "Choose a parameter.",
      );
      continue;
    }
    const values =
      parent.type === "choice"
        ? parent.choices.filter(({ id, text }) => choiceIds.includes(id) && text.trim()).map(getChoiceValue)
        : validator.readNumbers(`${field}.values`, integers, { integer: true });
    if (!values.length) validator.addError(`${field}.values`, "Give at least one value.");
    valuesByName.set(parent.name.trim(), values);
  }
  return Object.fromEntries(valuesByName);
}

/** @type {(validator: Validator, path: string, parameter: ParameterDraft) => Partial<Parameter>} */
function readChoices(validator, path, { choices, hasDescriptors, ordered }) {
  const rows = [...choices.entries()].filter(
    ([, choice]) =>
      !choice.isRetired && (choice.original !== undefined || choice.text.trim() || choice.descriptors.trim()),
  );
  const values = rows.map(([, choice]) => getChoiceValue(choice));
  const labels = values.map((value, index) =>
    value === "" && rows[index][1].original !== "" ? "" : JSON.stringify(value),
  );
  validateNames(validator, labels, (index) => `${path}.values[${rows[index][0]}]`);
  if (!rows.length) validator.addError(`${path}.values`, "Give at least one value.");
  if (!hasDescriptors) return { values, ordered };
  const vectors = rows.map(([index, { descriptors }]) =>
    validator.readNumbers(`${path}.vectors[${index}]`, descriptors, { required: true }),
  );
  for (const [position, [index]] of rows.entries()) {
    if (vectors[position].length === vectors[0].length) continue;
    validator.addError(`${path}.vectors[${index}]`, `Enter ${vectors[0].length} numbers, as for the first value.`);
  }
  return { values, ordered, vectors };
}

/** @type {(validator: Validator, path: string, parameter: ParameterDraft) => Partial<Parameter>} */
function readRange(validator, path, parameter) {
  const integer = parameter.type === "int";
  const low = validator.readNumber(`${path}.low`, parameter.low, { required: true, integer });
  const high = validator.readNumber(`${path}.high`, parameter.high, { required: true, integer });
  if (low !== null && high !== null && low > high) validator.addError(`${path}.high`, `This must be at least ${low}.`);
  if (low !== null && low <= 0 && parameter.log)
    validator.addError(`${path}.low`, "A logarithmic scale must start above 0.");
  return {
    low,
    high,
    log: parameter.log,
    step: validator.readNumber(`${path}.step`, parameter.step, { positive: true, integer }),
    max_move: validator.readNumber(`${path}.max_move`, parameter.maxMove, { positive: true }),
    size: validator.readNumber(`${path}.size`, parameter.size, { min: 1, integer: true }),
  };
}

/** @type {(validator: Validator, parameters: ParameterDraft[]) => Parameter[]} */
function readParameters(validator, parameters) {
  validateNames(
    validator,
    parameters.map(({ name }) => name.trim()),
    (index) => `parameters[${index}].name`,
  );
  return parameters.map((parameter, index) => {
    const path = `parameters[${index}]`;
    const when = readConditions(validator, `${path}.when`, parameter.when, parameters.slice(0, index));
    const domain = (parameter.type === "choice" ? readChoices : readRange)(validator, path, parameter);
    return omitUnset({
      name: parameter.name.trim(),
      type: parameter.type,
      ...domain,
      when: parameter.when.length ? when : null,
    });
  });
}

/** @type {(validator: Validator, parameters: ParameterDraft[]) => Params | null} */
function readStart(validator, parameters) {
  const entries = parameters.flatMap(
    /** @returns {unknown[][]} */ ({ name, type, size, start, choices }, index) => {
      if (type === "choice")
        return choices.filter(({ id }) => id === start).map((choice) => [name.trim(), getChoiceValue(choice)]);
      const field = `parameters[${index}].start`;
      const value = size.trim() ? validator.readNumbers(field, start) : validator.readNumber(field, start);
      return start.trim() ? [[name.trim(), value]] : [];
    },
  );
  return entries.length ? Object.fromEntries(entries) : null;
}

/** @type {(validator: Validator, drafts: OutcomeDraft[]) => Outcome[]} */
function readOutcomes(validator, drafts) {
  const outcomes = drafts.map((draft, index) => {
    const path = `outcomes[${index}]`;
    const { goal } = draft;
    return omitUnset({
      name: draft.name.trim() || (drafts.length === 1 ? "value" : ""),
      direction: goal === "maximize" || goal === "minimize" ? goal : null,
      target: goal === "target" ? validator.readNumber(`${path}.target`, draft.target, { required: true }) : null,
      ...readLimits(validator, path, draft),
      safe: draft.safe,
    });
  });
  validateNames(
    validator,
    outcomes.map(({ name }) => name),
    (index) => `outcomes[${index}].name`,
  );
  for (const [index, { safe, min, max }] of drafts.entries()) {
    if (safe && !(min + max).trim())
      validator.addError(`outcomes[${index}].safe`, "Enter a lower or an upper limit first.");
  }
  const objectiveCount = drafts.filter(({ goal }) => goal !== "none").length;
  if (objectiveCount < 1 || objectiveCount > MAX_OBJECTIVES) {
    validator.addError(`outcomes[${drafts.length - 1}].goal`, `From 1 to ${MAX_OBJECTIVES} outcomes must have a goal.`);
  }
  return outcomes;
}

/** @type {(validator: Validator, path: string, constraint: ConstraintDraft, parameters: ParameterDraft[]) => Constraint} */
function readConstraint(validator, path, constraint, parameters) {
  const weights = new Map();
  for (const [index, { parameterId, weight }] of constraint.terms.entries()) {
    const field = `${path}.terms[${index}]`;
    const name = parameters.find(({ id, type }) => id === parameterId && type !== "choice")?.name.trim();
    if (name === undefined) validator.addError(`${field}.parameter`, "Choose a parameter.");
    else if (weights.has(name)) validator.addError(`${field}.parameter`, "This parameter is already named above.");
    const numbers = validator.readNumbers(`${field}.weight`, weight, { required: true });
    weights.set(name, numbers.length === 1 ? numbers[0] : numbers);
  }
  if (!(constraint.min + constraint.max).trim())
    validator.addError(`${path}.min`, "Enter a lower limit, an upper limit or both.");
  return omitUnset({ weights: Object.fromEntries(weights), ...readLimits(validator, path, constraint) });
}

/** @type {(validator: Validator, draft: StudyDraft) => Omit<Definition, "name" | "outcomes" | "explore" | "repeats" | "drift">} */
function readSpace(validator, { space, parameters, constraints, forbidden, poolDimension, startCandidate }) {
  if (space === "pool") {
    const dim = validator.readNumber("pool.dim", poolDimension, { required: true, integer: true, min: 1 }) ?? 1;
    return { parameters: [], constraints: [], pool: { dim }, start: startCandidate.trim() || null };
  }
  return {
    parameters: readParameters(validator, parameters),
    start: readStart(validator, parameters),
    constraints: constraints.map((constraint, index) =>
      readConstraint(validator, `constraints[${index}]`, constraint, parameters),
    ),
    forbidden: forbidden.map((conditions, index) =>
      readConditions(validator, `forbidden[${index}]`, conditions, parameters),
    ),
  };
}

/**
 * Convert `draft` to a definition. Its errors are recorded in `validator`.
 * @type {(validator: Validator, draft: StudyDraft) => Definition}
 */
export function readDefinition(validator, draft) {
  const name = draft.name.trim();
  if (!STUDY_NAME.test(name)) {
    validator.addError(
      "name",
      name ? "Use letters, digits, spaces, “_”, “.” and “-”, and start with a letter or a digit." : "Enter a name.",
    );
  }
  const leaseMinutes = validator.readNumber("lease_seconds", draft.leaseMinutes, { positive: true });
  return {
    name,
    ...readSpace(validator, draft),
    outcomes: readOutcomes(validator, draft.outcomes),
    budget: validator.readNumber("budget", draft.budget, { integer: true, min: 1 }),
    max_steps: validator.readNumber("max_steps", draft.maxSteps, { integer: true, min: 1 }),
    lease_seconds: leaseMinutes && Number((60 * leaseMinutes).toPrecision(12)),
    seed: validator.readNumber("seed", draft.seed, { integer: true, min: 0 }) ?? 0,
    sources: draft.sources.filter(Boolean),
    explore: draft.explore,
    repeats: draft.repeats,
    drift: draft.drift,
  };
}
