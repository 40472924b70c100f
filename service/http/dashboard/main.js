// The entry point: shows the page that the address names, and keeps it up to date.

import { createMessagePage } from "./components/layout.js";
import { ApiError, ConnectionError, getJson } from "./lib/api.js";
import { findAll, html, replaceContent } from "./lib/dom.js";
import { describeError } from "./lib/messages.js";
import { startPolling } from "./lib/polling.js";
import { clearSession, getToken } from "./lib/storage.js";
import { createListPage } from "./pages/list.js";
import { createSignInPage } from "./pages/sign-in.js";
import { createStudyPage } from "./pages/study.js";

const [main, connection, signOutButton, themeButton] = ["main", "#connection", "#sign-out", "#theme"].map(
  (selector) => findAll(document, selector)[0],
);
const OFFLINE_MESSAGE = "No answer from the server. Trying again…";

/** @type {ReturnType<typeof startPolling> | undefined} */
let currentPoller;

/** @type {(query: URLSearchParams, context: PageContext) => Promise<Page>} */
async function createPage(query, context) {
  if (query.has("new") || query.has("edit")) {
    const { createEditorPage } = await import("./pages/setup/editor.js");
    return createEditorPage(query.get("edit"), query.get("copy"), context);
  }
  const name = query.get("study");
  return name ? createStudyPage(name, query.get("tab"), context) : createListPage(context);
}

/** @type {(title: string, element: HTMLElement) => void} */
function showPage(title, element) {
  const isFirstPage = !main.querySelector("h1");
  document.title = `${title} · GRAPE`;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  replaceContent(main, element);
  scrollTo(0, 0);
  if (!isFirstPage && !main.contains(document.activeElement)) findAll(main, "h1")[0]?.focus({ preventScroll: true });
}

/** @param {string} message */
function showConnectionMessage(message) {
  if (connection.textContent !== message) replaceContent(connection, message !== "" && html.p(message));
}

/**
 * Replace the page if `error` is permanent, and return whether it was.
 * @param {ApiError} error
 */
function showErrorPage(error) {
  const isInvalidName = error.code === "invalid_input" && describeError(error).field === "name";
  const backLink = html.a({ href: "#", class: "button" }, "Go to the list of studies");
  if (error.status === 401) {
    showPage("Sign in", createSignInPage(navigate));
  } else if (error.status === 403) {
    showPage("No access", createMessagePage("No access", html.p(describeError(error).message), backLink));
  } else if (["study_not_found", "not_found"].includes(error.code) || isInvalidName) {
    const explanation = html.p("There is no study with this name. It may have been deleted, or the link may be wrong.");
    showPage("Study not found", createMessagePage("Study not found", explanation, backLink));
  } else {
    return false;
  }
  return true;
}

function navigate() {
  const query = new URLSearchParams(location.hash.slice(1));
  /** @type {Page | undefined} */
  let page;
  signOutButton.hidden = !getToken();
  currentPoller?.stop();
  const poller = startPolling(async () => {
    try {
      if (!page) {
        /** @type {{scope: Scope}} */
        const { scope } = await getJson("caller");
        page = await createPage(query, { scope, refresh: poller.refresh });
        if (poller !== currentPoller) return;
        showPage(page.title, page.element);
      }
      await page.update();
      showConnectionMessage("");
    } catch (error) {
      if (poller !== currentPoller) return;
      if (error instanceof ApiError && showErrorPage(error)) return poller.stop();
      showConnectionMessage(error instanceof ApiError ? describeError(error).message : OFFLINE_MESSAGE);
      if (!(error instanceof ApiError || error instanceof ConnectionError)) reportError(error);
    }
  });
  currentPoller = poller;
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

signOutButton.addEventListener("click", () => {
  clearSession();
  navigate();
});
themeButton.addEventListener("click", toggleTheme);
addEventListener("hashchange", navigate);
addEventListener("requestretry", () => showConnectionMessage(OFFLINE_MESSAGE));
history.scrollRestoration = "manual";
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
navigate();
