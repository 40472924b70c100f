// The editor's fields for conditions, forbidden combinations and constraints.

import { createCheckbox, createField } from "../../components/fields.js";
import { createActions, createCard, createHint } from "../../components/layout.js";
import { html } from "../../lib/dom.js";
import {
  bindInput,
  bindSelect,
  createAddButton,
  createFieldRow,
  createGroup,
  createRemoveButton,
  formatReference,
} from "./bindings.js";
import { listDiscreteParameters } from "./definition.js";
import { createConditionDraft } from "./draft.js";

/** @param {ParameterDraft[]} parameters */
const listParameterOptions = (parameters) => [["", "Choose…"], ...parameters.map(({ id, name }) => [id, name])];

/** @type {(path: string, condition: ConditionDraft, parent: ParameterDraft, disabled: boolean) => HTMLElement} */
function createValueFields(path, condition, parent, disabled) {
  if (parent.type === "int") {
    return bindInput(condition, "integers", { name: path, label: "Is one of", hint: "For example 2; 3; 4", disabled });
  }
  const checkboxes = parent.choices.map(({ id, text }, index) => {
    const checkbox = createCheckbox(`${path}[${index}]`, condition.choiceIds.includes(id), { disabled });
    checkbox.addEventListener("input", () => {
      condition.choiceIds = condition.choiceIds.filter((other) => other !== id).concat(checkbox.checked ? id : []);
    });
    return createField(html.span({ "data-reference": id }, formatReference(text)), checkbox);
  });
  return html.fieldset({ class: "field options", "data-field": path }, html.legend("Is one of"), checkboxes);
}

/**
 * Create a row for each of `conditions`, which must all hold. At least `minCount` rows remain.
 * @param {Editor} editor
 * @param {string} path
 * @param {ConditionDraft[]} conditions
 * @param {ParameterDraft[]} parents
 * @param {{disabled?: boolean, minCount?: number, firstLabel: string}} options
 */
export function createConditionRows(editor, path, conditions, parents, { disabled = false, minCount = 0, firstLabel }) {
  const discreteParents = listDiscreteParameters(parents);
  const rows = conditions.map((condition, index) => {
    const name = `${path}[${index}].parameter`;
    const parent = discreteParents.find(({ id }) => id === condition.parameterId);
    const label = index ? "And" : firstLabel;
    return createFieldRow(
      bindSelect(condition, "parameterId", listParameterOptions(discreteParents), {
        name,
        label,
        disabled,
        onChange: editor.render,
      }),
      parent && createValueFields(`${path}[${index}].values`, condition, parent, disabled),
      !disabled &&
        conditions.length > minCount &&
        createRemoveButton(editor, "Remove this condition", conditions, index, `add ${path}`),
    );
  });
  const addButton = createAddButton(
    editor,
    "Add a condition",
    conditions,
    createConditionDraft,
    `${path}[${conditions.length}].parameter`,
  );
  addButton.dataset.key = `add ${path}`;
  return [rows, !disabled && discreteParents.length > 0 && createActions(addButton)];
}

const createTermDraft = () => ({ parameterId: "", weight: "1" });

/** @type {(editor: Editor, constraint: ConstraintDraft, index: number) => HTMLElement} */
function createConstraintGroup(editor, constraint, index) {
  const path = `constraints[${index}]`;
  const { terms } = constraint;
  const parameters = editor.draft.parameters.filter(({ type }) => type !== "choice");
  const rows = terms.map((term, termIndex) => {
    const isBlock = parameters.some(({ id, size }) => id === term.parameterId && size.trim());
    return createFieldRow(
      bindSelect(term, "parameterId", listParameterOptions(parameters), {
        name: `${path}.terms[${termIndex}].parameter`,
        label: termIndex ? "Plus" : "The total of",
        onChange: editor.render,
      }),
      bindInput(term, "weight", {
        name: `${path}.terms[${termIndex}].weight`,
        label: "Multiplied by",
        hint: isBlock ? "One factor for the block, or one each: 1; 2; 0" : "",
      }),
      terms.length > 1 &&
        createRemoveButton(editor, "Remove this term", terms, termIndex, `${path}.terms[0].parameter`),
    );
  });
  return createGroup(
    `Constraint ${index + 1}`,
    path,
    createRemoveButton(editor, `Remove constraint ${index + 1}`, editor.draft.constraints, index, "add rule"),
    rows,
    createActions(
      createAddButton(editor, "Add a term", terms, createTermDraft, `${path}.terms[${terms.length}].parameter`),
    ),
    createFieldRow(
      bindInput(constraint, "min", { name: `${path}.min`, label: "Is at least" }),
      bindInput(constraint, "max", { name: `${path}.max`, label: "Is at most" }),
    ),
  );
}

/** @param {Editor} editor */
export function createRuleCard(editor) {
  const { constraints, forbidden, parameters } = editor.draft;
  const forbiddenGroups = forbidden.map((conditions, index) =>
    createGroup(
      `Forbidden combination ${index + 1}`,
      `forbidden[${index}]`,
      createRemoveButton(editor, `Remove forbidden combination ${index + 1}`, forbidden, index, "add rule"),
      createConditionRows(editor, `forbidden[${index}]`, conditions, parameters, {
        minCount: 1,
        firstLabel: "Never when",
      }),
    ),
  );
  const createConstraint = () => ({ terms: [createTermDraft()], min: "", max: "" });
  const createCombination = () => [createConditionDraft(), createConditionDraft()];
  const addConstraintButton = createAddButton(
    editor,
    "Add a constraint",
    constraints,
    createConstraint,
    `constraints[${constraints.length}].terms[0].parameter`,
  );
  addConstraintButton.dataset.key = "add rule";
  return createCard(
    "Rules",
    createHint(
      "Optional. A constraint limits a sum, such as shares that add up to 100. A forbidden combination of choices is never suggested.",
    ),
    html.div(
      { class: "stack", "data-field": "constraints" },
      constraints.map((constraint, index) => createConstraintGroup(editor, constraint, index)),
    ),
    html.div({ class: "stack", "data-field": "forbidden" }, forbiddenGroups),
    createActions(
      addConstraintButton,
      createAddButton(
        editor,
        "Add a forbidden combination",
        forbidden,
        createCombination,
        `forbidden[${forbidden.length}][0].parameter`,
      ),
    ),
  );
}
