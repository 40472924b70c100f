// The editor's fields for the name, the outcomes and the options.

import { createActions, createCard, createDisclosure, createHint } from "../../components/layout.js";
import { html } from "../../lib/dom.js";
import { bindInput, bindSelect, createAddButton, createFieldRow, createGroup, createRemoveButton } from "./bindings.js";
import { createOutcomeDraft } from "./draft.js";

const GOALS = [
  ["maximize", "Maximize"],
  ["minimize", "Minimize"],
  ["target", "Hit a target"],
  ["none", "Only limit or record"],
];
const SPACES = [
  ["parameters", "Parameters"],
  ["pool", "A list of candidates"],
];

/** @param {Editor} editor */
export function createBasicsCard({ draft, study, render }) {
  const disabled = Boolean(study);
  return createCard(
    "Study",
    createFieldRow(
      bindInput(draft, "name", { name: "name", label: "Study name", isText: true, disabled }),
      bindSelect(draft, "space", SPACES, { name: "space", label: "Search over", disabled, onChange: render }),
      bindInput(draft, "budget", { name: "budget", label: "Budget (optional)", hint: "The most trials to suggest." }),
    ),
  );
}

/** @type {(editor: Editor, outcome: OutcomeDraft, index: number) => HTMLElement} */
function createOutcomeGroup(editor, outcome, index) {
  const { outcomes } = editor.draft;
  const path = `outcomes[${index}]`;
  const isStored = Boolean(editor.study) && outcome.isStored;
  return createGroup(
    `Outcome ${index + 1}`,
    path,
    !isStored &&
      outcomes.length > 1 &&
      createRemoveButton(
        editor,
        `Remove outcome ${index + 1}`,
        outcomes,
        index,
        `outcomes[${Math.max(index - 1, 0)}].goal`,
      ),
    createFieldRow(
      bindInput(outcome, "name", { name: `${path}.name`, label: "Name", isText: true, disabled: isStored }),
      bindSelect(outcome, "goal", GOALS, { name: `${path}.goal`, label: "Goal", onChange: editor.render }),
      outcome.goal === "target" && bindInput(outcome, "target", { name: `${path}.target`, label: "Target" }),
      bindInput(outcome, "min", { name: `${path}.min`, label: "At least (optional)" }),
      bindInput(outcome, "max", { name: `${path}.max`, label: "At most (optional)" }),
    ),
    bindInput(outcome, "safe", {
      name: `${path}.safe`,
      label: "Stay within these limits in every trial",
      hint: "Needs start settings, or a result, that meet them. This is a statistical safeguard, not an interlock.",
    }),
  );
}

/** @param {Editor} editor */
export function createOutcomeCard(editor) {
  const { outcomes } = editor.draft;
  const createOutcome = () => createOutcomeDraft({ name: "" });
  return createCard(
    "Outcomes",
    createHint("What you measure in each trial, such as yield or impurity."),
    html.div(
      { class: "stack", "data-field": "outcomes" },
      outcomes.map((outcome, index) => createOutcomeGroup(editor, outcome, index)),
    ),
    createActions(
      createAddButton(editor, "Add an outcome", outcomes, createOutcome, `outcomes[${outcomes.length}].name`),
    ),
  );
}

/** @type {(editor: Editor, studyNames: string[]) => Content} */
function createSourceFields(editor, studyNames) {
  const { sources } = editor.draft;
  const options = [
    ["", "Choose…"],
    ...[...new Set([...studyNames, ...sources.filter(Boolean)])].map((name) => [name, name]),
  ];
  const addButton = createAddButton(
    editor,
    "Learn from an earlier study",
    sources,
    () => "",
    `sources[${sources.length}]`,
  );
  addButton.dataset.key = "add source";
  const rows = sources.map((_, index) =>
    createFieldRow(
      bindSelect(sources, index, options, { name: `sources[${index}]`, label: `Earlier study ${index + 1}` }),
      createRemoveButton(editor, `Remove earlier study ${index + 1}`, sources, index, "add source"),
    ),
  );
  const hint = createHint(
    "Its results help as far as they prove related. Parameters and outcomes are matched by name.",
  );
  return (
    options.length > 1 && html.div({ class: "stack", "data-field": "sources" }, rows, createActions(addButton, hint))
  );
}

/** @type {(editor: Editor, studyNames: string[]) => HTMLElement} */
export function createOptionCard(editor, studyNames) {
  const { draft } = editor;
  const disclosure = createDisclosure(
    "Early stopping, time limit and search behavior",
    createFieldRow(
      bindInput(draft, "maxSteps", {
        name: "max_steps",
        label: "Steps per trial",
        hint: "With results at each step, a poor trial is stopped early.",
      }),
      bindInput(draft, "leaseMinutes", {
        name: "lease_seconds",
        label: "Time limit in minutes",
        hint: "A trial without a result then expires.",
      }),
      bindInput(draft, "seed", {
        name: "seed",
        label: "Random seed",
        hint: "The same seed and results give the same suggestions.",
      }),
    ),
    bindInput(draft, "explore", {
      name: "explore",
      label: "Search the whole range",
      hint: "Turn this off to stay near the current settings.",
    }),
    bindInput(draft, "repeats", {
      name: "repeats",
      label: "Allow repeats",
      hint: "Settings that were tried may be suggested again.",
    }),
    bindInput(draft, "drift", {
      name: "drift",
      label: "Follow drift",
      hint: "The process changes over time, so old results count for less.",
    }),
  );
  disclosure.dataset.key = "options";
  disclosure.open = Boolean(
    draft.maxSteps || draft.leaseMinutes || draft.seed || draft.repeats || draft.drift || !draft.explore,
  );
  return createCard("Options", createSourceFields(editor, studyNames), disclosure);
}
