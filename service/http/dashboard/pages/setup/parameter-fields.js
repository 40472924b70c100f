// The editor's fields for parameters, or for a pool.

import { createButton } from "../../components/fields.js";
import { createActions, createCard, createDisclosure, createHint } from "../../components/layout.js";
import { html } from "../../lib/dom.js";
import {
  bindInput,
  bindSelect,
  createAddButton,
  createFieldRow,
  createGroup,
  createRemoveButton,
  updateReferences,
} from "./bindings.js";
import { createChoiceDraft, createParameterDraft } from "./draft.js";
import { createConditionRows } from "./rule-fields.js";
import { TYPE_LABELS } from "./summary.js";

/**
 * Turn cells pasted from a spreadsheet into one value per row. Further columns are its descriptors.
 * @type {(editor: Editor, parameter: ParameterDraft, index: number, event: ClipboardEvent) => void}
 */
function pasteChoices(editor, parameter, index, event) {
  const text = event.clipboardData?.getData("text/plain").trim() ?? "";
  if (!/[\n\t]/.test(text)) return;
  event.preventDefault();
  const rows = text.split(/\r?\n/).map((line) => line.split("\t"));
  const choices = rows.map(([value, ...descriptors]) => createChoiceDraft(value.trim(), descriptors.join("; ")));
  parameter.choices.splice(index, parameter.choices[index].text.trim() ? 0 : 1, ...choices);
  if (!editor.study) parameter.hasDescriptors ||= choices.some(({ descriptors }) => descriptors);
  editor.render();
}

/** @type {(editor: Editor, path: string, parameter: ParameterDraft, index: number) => HTMLElement} */
function createChoiceRow(editor, path, parameter, index) {
  const choice = parameter.choices[index];
  const isStored = Boolean(editor.study) && choice.original !== undefined;
  const valueField = bindInput(choice, "text", {
    name: `${path}.values[${index}]`,
    label: `Value ${index + 1}${choice.isRetired ? " (retired)" : ""}`,
    isText: true,
    disabled: isStored,
    onChange: () => updateReferences(choice.id, choice.text),
  });
  valueField.addEventListener("paste", (event) => pasteChoices(editor, parameter, index, event));
  const toggleRetired = () => {
    choice.isRetired = !choice.isRetired;
    editor.render();
  };
  const moveEarlier = () => {
    parameter.choices.splice(index - 1, 0, ...parameter.choices.splice(index, 1));
    editor.render();
  };
  const action = choice.isRetired ? "Restore" : "Retire";
  return createFieldRow(
    valueField,
    parameter.hasDescriptors &&
      bindInput(choice, "descriptors", {
        name: `${path}.vectors[${index}]`,
        label: `Descriptors of value ${index + 1}`,
        disabled: isStored,
      }),
    parameter.ordered &&
      index > 0 &&
      createButton("↑", moveEarlier, {
        class: "icon",
        "aria-label": `Move value ${index + 1} earlier`,
        "data-key": `move ${choice.id}`,
      }),
    isStored
      ? createButton(action, toggleRetired, { "aria-label": `${action} ${choice.text}`, "data-key": choice.id })
      : createRemoveButton(
          editor,
          `Remove value ${index + 1}`,
          parameter.choices,
          index,
          `${path}.values[${Math.max(index - 1, 0)}]`,
        ),
  );
}

/** @type {(editor: Editor, path: string, parameter: ParameterDraft) => Content} */
const createChoiceList = (editor, path, parameter) => [
  html.div(
    { class: parameter.hasDescriptors ? "stack" : "choice-grid", "data-field": `${path}.values` },
    parameter.choices.map((_, index) => createChoiceRow(editor, path, parameter, index)),
  ),
  createActions(
    createAddButton(
      editor,
      "Add a value",
      parameter.choices,
      createChoiceDraft,
      `${path}.values[${parameter.choices.length}]`,
    ),
    createHint(
      parameter.hasDescriptors
        ? "Separate descriptors by semicolons, or paste rows from a spreadsheet."
        : "You can also paste a column from a spreadsheet.",
    ),
  ),
];

/** @type {(editor: Editor, path: string, parameter: ParameterDraft) => Content} */
function createAdvancedFields(editor, path, parameter) {
  const disabled = Boolean(editor.study);
  const startOptions = { name: `${path}.start`, label: "Start at", hint: "The setting of the first trial.", disabled };
  if (parameter.type === "choice") {
    return [
      createFieldRow(
        bindSelect(
          parameter,
          "start",
          [["", "Any"], ...parameter.choices.map(({ id, text }) => [id, text])],
          startOptions,
        ),
      ),
      bindInput(parameter, "ordered", {
        name: `${path}.ordered`,
        label: "The values are in order",
        hint: "Neighbors behave alike, as in low, medium, high.",
        disabled,
        onChange: editor.render,
      }),
      bindInput(parameter, "hasDescriptors", {
        name: `${path}.hasDescriptors`,
        label: "Describe each value with numbers",
        hint: "Values with similar descriptors, such as polarity and boiling point, share what is learned.",
        disabled,
        onChange: editor.render,
      }),
    ];
  }
  return [
    createFieldRow(
      bindInput(parameter, "start", startOptions),
      bindInput(parameter, "maxMove", {
        name: `${path}.max_move`,
        label: "Largest move",
        hint: "From one trial to the next.",
      }),
      bindInput(parameter, "size", {
        name: `${path}.size`,
        label: "Block size",
        hint: "Several settings with one range.",
        disabled,
      }),
    ),
    bindInput(parameter, "log", {
      name: `${path}.log`,
      label: "Logarithmic scale",
      hint: "For a range that spans several powers of ten.",
      disabled,
    }),
  ];
}

/** @type {(editor: Editor, parameter: ParameterDraft, index: number) => HTMLElement} */
function createParameterGroup(editor, parameter, index) {
  const { parameters } = editor.draft;
  const path = `parameters[${index}]`;
  const disabled = Boolean(editor.study);
  const changeType = () => {
    parameter.start = "";
    editor.render();
  };
  const disclosure = createDisclosure(
    "More options",
    createAdvancedFields(editor, path, parameter),
    createConditionRows(editor, `${path}.when`, parameter.when, parameters.slice(0, index), {
      disabled,
      firstLabel: "Only applies when",
    }),
  );
  disclosure.dataset.key = parameter.id;
  disclosure.open = Boolean(
    parameter.start || parameter.maxMove || parameter.size || parameter.log || parameter.when.length,
  );
  return createGroup(
    `Parameter ${index + 1}`,
    path,
    !disabled &&
      parameters.length > 1 &&
      createRemoveButton(
        editor,
        `Remove parameter ${index + 1}`,
        parameters,
        index,
        `parameters[${Math.max(index - 1, 0)}].name`,
      ),
    createFieldRow(
      bindInput(parameter, "name", {
        name: `${path}.name`,
        label: "Name",
        isText: true,
        disabled,
        onChange: () => updateReferences(parameter.id, parameter.name),
      }),
      bindSelect(parameter, "type", Object.entries(TYPE_LABELS), {
        name: `${path}.type`,
        label: "Kind",
        disabled,
        onChange: changeType,
      }),
      parameter.type !== "choice" && [
        bindInput(parameter, "low", { name: `${path}.low`, label: "From" }),
        bindInput(parameter, "high", { name: `${path}.high`, label: "To" }),
        bindInput(parameter, "step", { name: `${path}.step`, label: "Step (optional)" }),
      ],
    ),
    parameter.type === "choice" && createChoiceList(editor, path, parameter),
    disclosure,
  );
}

/** @param {Editor} editor */
export function createSpaceCard(editor) {
  const { draft } = editor;
  const disabled = Boolean(editor.study);
  if (draft.space === "pool") {
    return createCard(
      "Candidates",
      createHint(
        "Each candidate is a row of a table, described by numbers. You upload the table once the study exists.",
      ),
      createFieldRow(
        bindInput(draft, "poolDimension", { name: "pool.dim", label: "Columns of numbers", disabled }),
        bindInput(draft, "startCandidate", {
          name: "start",
          label: "First candidate (optional)",
          isText: true,
          disabled,
        }),
      ),
    );
  }
  const { parameters } = draft;
  return createCard(
    "Parameters",
    createHint("The settings that you can choose for each trial."),
    html.div(
      { class: "stack", "data-field": "parameters" },
      parameters.map((parameter, index) => createParameterGroup(editor, parameter, index)),
    ),
    !disabled &&
      createActions(
        createAddButton(
          editor,
          "Add a parameter",
          parameters,
          createParameterDraft,
          `parameters[${parameters.length}].name`,
        ),
      ),
  );
}
