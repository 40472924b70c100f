// The requests that create and edit a study.

import { Validator } from "../../lib/validation.js";
import { isEqual, omitUnset, readDefinition } from "./definition.js";

const EDITABLE_PARAMETER_FIELDS = /** @type {const} */ (["low", "high", "step", "max_move", "values", "vectors"]);

/**
 * Return the request that creates `definition`. A single plain outcome named "value" is only a direction.
 * @param {Definition} definition
 */
export function buildCreateRequest(definition) {
  const [{ direction }] = definition.outcomes;
  const isPlain = isEqual(definition.outcomes, [{ name: "value", direction }]);
  return { ...omitUnset({ ...definition, ...(isPlain && { outcomes: [], direction }) }), explore: definition.explore };
}

/**
 * Return the entries of `items` that differ from `originals`, with their name and only their changed `fields`.
 * @template {{name: string}} Item
 * @param {Item[]} originals
 * @param {Item[]} items
 * @param {readonly (keyof Item)[]} fields
 */
const listChangedItems = (originals, items, fields) =>
  items.flatMap((item, index) => {
    const changed = fields.filter((field) => !isEqual(item[field], originals[index]?.[field]));
    const entries = changed.map((field) => [field, item[field] ?? (field === "safe" ? false : null)]);
    return changed.length || index >= originals.length ? { name: item.name, ...Object.fromEntries(entries) } : [];
  });

/**
 * Return the request that changes a study from `originalDraft` to `definition`. Fields that the user did not change
 * are omitted, so that a colleague's concurrent edit is not reverted.
 * @type {(originalDraft: StudyDraft, definition: Definition) => {parameters?: {name: string}[], outcomes?: {name: string}[]}}
 */
export function buildEditRequest(originalDraft, definition) {
  const original = readDefinition(new Validator(), originalDraft);
  const replaced = /** @type {const} */ (["budget", "constraints", "forbidden"])
    .filter((field) => !isEqual(original[field], definition[field]))
    .map((field) => [field, isEqual(definition[field], []) ? null : definition[field]]);
  return {
    ...omitUnset({
      parameters: listChangedItems(original.parameters, definition.parameters, EDITABLE_PARAMETER_FIELDS),
      outcomes: listChangedItems(original.outcomes, definition.outcomes, ["direction", "target", "min", "max", "safe"]),
    }),
    ...Object.fromEntries(replaced),
  };
}

/**
 * Return the changes of an edit request as pairs of a label and the new value.
 * @type {(request: ReturnType<typeof buildEditRequest>) => Map<string, unknown>}
 */
function flattenChanges({ parameters = [], outcomes = [], ...replaced }) {
  const itemChanges = [...parameters, ...outcomes].flatMap(({ name, ...fields }) =>
    Object.entries(fields).map(([field, value]) => /** @type {const} */ ([`${field} of ${name}`, value])),
  );
  return new Map([...itemChanges, ...Object.entries(replaced)]);
}

/**
 * List the fields that `definition` and the stored `latestDraft` have both changed since `originalDraft`, to
 * different values.
 * @type {(originalDraft: StudyDraft, definition: Definition, latestDraft: StudyDraft) => string[]}
 */
export function listConflicts(originalDraft, definition, latestDraft) {
  const ownChanges = flattenChanges(buildEditRequest(originalDraft, definition));
  const otherChanges = flattenChanges(buildEditRequest(originalDraft, readDefinition(new Validator(), latestDraft)));
  return [...ownChanges.keys()].filter(
    (label) => otherChanges.has(label) && !isEqual(otherChanges.get(label), ownChanges.get(label)),
  );
}
