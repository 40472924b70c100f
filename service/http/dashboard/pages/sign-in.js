// The page that asks for a token.

import { createField, createInput, createSubmitButton } from "../components/fields.js";
import { createForm } from "../components/form.js";
import { createMessagePage } from "../components/layout.js";
import { html } from "../lib/dom.js";
import { getToken, setToken } from "../lib/storage.js";

/** @param {() => void} onSignIn */
export function createSignInPage(onSignIn) {
  const input = createInput("token", "", { type: "password" });
  const form = createForm(
    (validator) => {
      const token = input.value.trim();
      if (!/^[\w-]+$/.test(token)) validator.addError("token", "Paste the whole token, and nothing else.");
      validator.throwIfInvalid();
      setToken(token);
      onSignIn();
    },
    createField("Token", input),
    createSubmitButton("Sign in"),
  );
  const explanation = getToken()
    ? html.p({ class: "error", role: "alert" }, "That token is unknown or has been revoked.")
    : html.p("This server needs a token. The person who runs it can give you one.");
  return createMessagePage("Sign in", explanation, form);
}
