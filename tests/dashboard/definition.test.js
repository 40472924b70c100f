// The editor's conversions between a study, its form and a request.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ApiError } from "../../service/http/dashboard/lib/api.js";
import { describeError } from "../../service/http/dashboard/lib/messages.js";
import { Validator } from "../../service/http/dashboard/lib/validation.js";
import { readDefinition } from "../../service/http/dashboard/pages/setup/definition.js";
import { createChoiceDraft, createStudyDraft } from "../../service/http/dashboard/pages/setup/draft.js";
import {
  buildCreateRequest,
  buildEditRequest,
  listConflicts,
} from "../../service/http/dashboard/pages/setup/requests.js";

const STUDY = {
  name: "coupling",
  parameters: [
    { name: "solvent", type: "choice", values: ["1,4-dioxane", "7", 8, true], vectors: [[1.125], [2], [3], [4]] },
    { name: "passes", type: "int", low: 1, high: 8 },
    { name: "share", type: "float", low: 0, high: 1.125, size: 2, when: { solvent: ["7", true], passes: [2, 3] } },
  ],
  start: { solvent: 8, passes: 2 },
  constraints: [{ weights: { passes: 2, share: [1, 0.5] }, max: 9 }],
  forbidden: [{ solvent: [8], passes: [1] }],
  outcomes: [
    { name: "viscosity", target: 0 },
    { name: "power", min: 0, safe: true },
  ],
  budget: 40,
  max_steps: 12,
  lease_seconds: 100,
  seed: 3,
  sources: ["earlier"],
  explore: false,
  repeats: true,
  drift: true,
};

function readValidDefinition(draft) {
  const validator = new Validator();
  const definition = readDefinition(validator, draft);
  validator.throwIfInvalid();
  return definition;
}

test("a copy has every field of its original", () => {
  assert.deepEqual(buildCreateRequest(readValidDefinition(createStudyDraft(STUDY))), STUDY);
});

test("a start that is a list, and weights on entries of a block, are converted", () => {
  const study = { ...STUDY, start: [1, 2, 0.25, 0.5], constraints: [{ weights: { "share[1]": 3 }, min: 0 }] };
  const { start, constraints } = readValidDefinition(createStudyDraft(study));
  assert.deepEqual(start, { solvent: "7", passes: 2, share: [0.25, 0.5] });
  assert.deepEqual(constraints, [{ weights: { share: [0, 3] }, min: 0 }]);
});

test("an edit sends only what changed, and null for what was cleared", () => {
  const original = createStudyDraft(STUDY);
  const draft = structuredClone(original);
  assert.deepEqual(buildEditRequest(original, readValidDefinition(draft)), {});
  draft.parameters[0].choices[0].isRetired = true;
  draft.parameters[0].choices.push(createChoiceDraft("THF", "0,5"));
  draft.parameters[1].high = "10";
  Object.assign(draft.outcomes[1], { min: "", safe: false });
  draft.constraints = [];
  assert.deepEqual(buildEditRequest(original, readValidDefinition(draft)), {
    parameters: [
      { name: "solvent", values: ["7", 8, true, "THF"], vectors: [[2], [3], [4], [0.5]] },
      { name: "passes", high: 10 },
    ],
    outcomes: [{ name: "power", min: null, safe: false }],
    constraints: null,
  });
});

test("an edit conflicts only with another change of the same field", () => {
  const original = createStudyDraft(STUDY);
  const [own, latest] = [structuredClone(original), structuredClone(original)];
  Object.assign(own.parameters[1], { low: "0", high: "10" });
  Object.assign(latest.parameters[1], { low: "0", high: "12", step: "1" });
  assert.deepEqual(listConflicts(original, readValidDefinition(own), latest), ["high of passes"]);
});

test("every invalid field gets its own error", () => {
  const draft = createStudyDraft(STUDY);
  draft.name = "a/b";
  draft.parameters[0].choices[1].descriptors = "1; 2";
  Object.assign(draft.parameters[1], { name: "solvent", low: "1.5" });
  draft.parameters[2].high = "-1";
  draft.outcomes[0].goal = "none";
  const validator = new Validator();
  readDefinition(validator, draft);
  for (const field of [
    "name",
    "parameters[0].vectors[1]",
    "parameters[1].name",
    "parameters[1].low",
    "parameters[2].high",
    "outcomes[1].goal",
  ]) {
    assert.ok(validator.errors.has(field), field);
  }
});

test("a server's message loses its advice about the API, and keeps users' names", () => {
  const detail = "params: 'max_move' is 3, above max_move 2; send it with ?outside_bounds=true; check the value";
  assert.deepEqual(describeError(new ApiError(422, { code: "invalid_input", detail })), {
    field: "params.max_move",
    message: "'max_move' is 3, above largest move 2; check the value.",
  });
});
