// Translation of errors into the terms of the screen. The server's own messages are written for programmers.

import { ApiError, ConnectionError } from "./api.js";

/** @type {Record<string, string>} */
const MESSAGES_BY_CODE = {
  unauthorized: "You are signed out. Sign in again; what you typed is kept.",
  forbidden: "Your token does not allow this. Ask the person who gave it to you.",
  foreign_request: "This server only accepts visitors from its own computer until its owner creates a token.",
  study_not_found: "This study does not exist. It may have been deleted.",
  study_replaced: "This study was deleted and created again, so this trial no longer exists. Reload the page.",
  study_exists: "A study with this name exists already. Choose another name.",
  trial_not_found: "This trial does not exist.",
  trial_changed: "Someone has changed this trial in the meantime. Open it under Trials to see the change.",
  already_told: "A different result is saved for this trial already. Open it under Trials to see it.",
  key_reused: "This was not saved. Please try again.",
  body_too_large: "This is too large for the server. Split it into smaller parts.",
};

const API_JARGON = /\b(GET|POST|DELETE|JSON|Content-Type|Authorization)\b|(^|\s)[/?][a-z]|\w=true|"\w+": |`|^send\b/;
const FIELD_PATH = /^([a-z_]+(?:\[\d+\]|\.\w+)*)[:,] /;
/** @type {Record<string, string>} */
const TERMS = {
  max_move: "largest move",
  max_steps: "steps per trial",
  current_params: "current settings",
  lease_seconds: "time limit",
  params: "settings",
  sem: "standard error",
  dim: "number of columns",
  double: "number",
  vectors: "descriptors",
};

/**
 * Return a message of the server without its clauses about the API, and with the screen's terms.
 * @param {string} detail
 */
export function translateDetail(detail) {
  const text = detail
    .split("; ")
    .filter((clause, index) => index === 0 || !API_JARGON.test(clause))
    .join("; ")
    .replaceAll(/\[('[^\]]*')\]/g, "$1")
    .replaceAll(/\b(constraint)s\[(\d+)\]/g, (_, noun, index) => `${noun} ${Number(index) + 1}`)
    .replaceAll(/\b(tell(?= or )|send(?= its ))/g, "enter")
    .replaceAll(/'[^']*'|\w+/g, (word) => (Object.hasOwn(TERMS, word) ? TERMS[word] : word));
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

/**
 * Return an error's message, and the path of the field that caused it (such as `parameters[2].low`) or "".
 * @type {(error: unknown) => {field: string, message: string}}
 */
export function describeError(error) {
  if (error instanceof ConnectionError) {
    return { field: "", message: "The server did not answer. It is safe to try again: nothing is saved twice." };
  }
  if (!(error instanceof ApiError)) throw error;
  const [prefix = "", field = ""] = FIELD_PATH.exec(error.message) ?? [];
  if (Object.hasOwn(MESSAGES_BY_CODE, error.code)) return { field, message: MESSAGES_BY_CODE[error.code] };
  if (error.status === 413) return { field: "", message: MESSAGES_BY_CODE.body_too_large };
  if (error.status >= 500 || !error.message) {
    return { field: "", message: "The server ran into a problem. Try again, and tell its owner if it persists." };
  }
  const cause = error.message.slice(prefix.length);
  const quotedName = /^(params|values|fixed|current_params)$/.test(field) && /^'(.+?)' /.exec(cause)?.[1];
  const namedConstraint = /constraints\[\d+\]/.exec(cause)?.[0];
  return { field: quotedName ? `${field}.${quotedName}` : (namedConstraint ?? field), message: translateDetail(cause) };
}
