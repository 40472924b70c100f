// The cards of the pending and the expired trials.

import { createButton } from "../../components/fields.js";
import { createHint, suppressTaps } from "../../components/layout.js";
import { getJson, getStudyPath } from "../../lib/api.js";
import { html } from "../../lib/dom.js";
import { formatCount } from "../../lib/format.js";
import { TrialCard } from "./trial-card.js";

const CARD_PAGE_SIZE = 50;
const SERVER_PAGE_SIZE = 1000;

/**
 * Fetch the first `limit` trials that wait for a result and have `status`, if it is given.
 * @type {(name: string, limit: number, status?: TrialStatus) => Promise<TrialPage>}
 */
export async function fetchAwaitingTrials(name, limit, status) {
  /** @type {Trial[]} */
  const trials = [];
  for (;;) {
    const query = {
      awaiting: true,
      status,
      offset: trials.length,
      limit: Math.min(limit - trials.length, SERVER_PAGE_SIZE),
    };
    /** @type {TrialPage} */
    const page = await getJson(getStudyPath(name, "trials", query));
    trials.push(...page.trials);
    if (!page.trials.length || trials.length >= Math.min(limit, page.total)) return { trials, total: page.total };
  }
}

/** @type {(title: string, ...content: Content[]) => HTMLElement} */
const createSection = (title, ...content) =>
  html.section({ class: "stack", "aria-label": title }, html.h2(title), content);

/** @param {StudyContext} context */
export function createQueue(context) {
  /** @type {Map<number, TrialCard>} */
  const cards = new Map();
  const pending = createGroup("pending");
  const expired = createGroup("abandoned");
  const savedList = html.div({ class: "stack" });
  const emptyHint = html.p({ class: "empty" }, "No trial is waiting for a result.");
  const pendingSection = createSection("Pending", emptyHint, pending.list, pending.moreButton);
  pendingSection.classList.add("pending");
  const expiredHint = createHint("Their time ran out, but a late result still counts.");
  const expiredSection = createSection("Expired", expiredHint, expired.list, expired.moreButton);
  const savedSection = createSection("Saved earlier", savedList);
  const element = html.div({ class: "stack queue", hidden: true }, pendingSection, expiredSection, savedSection);

  /** @param {TrialStatus} status */
  function createGroup(status) {
    const showMore = () => {
      group.limit += CARD_PAGE_SIZE;
      context.refresh({ force: true });
    };
    const group = {
      status,
      limit: CARD_PAGE_SIZE,
      list: html.div({ class: "stack" }),
      moreButton: createButton("", showMore),
    };
    return group;
  }

  /** @type {(list: HTMLElement, trials: Trial[]) => void} */
  function showTrials(list, trials) {
    for (const trial of trials) {
      if (cards.get(trial.trial)?.element.isConnected) {
        cards.get(trial.trial)?.update(trial);
      } else {
        const card = new TrialCard(context, trial, () => suppressTaps(element));
        cards.set(trial.trial, card);
        list.append(card.element);
      }
    }
  }

  /**
   * Remove a card whose trial is no longer listed, unless it has a draft or is the user's own confirmation.
   * @param {TrialCard} card
   */
  async function removeStaleCard(card) {
    if (card.state !== "open") return;
    if (card.hasDraft())
      return card.update(await getJson(getStudyPath(context.study.name, `trials/${card.trial.trial}`)));
    cards.delete(card.trial.trial);
    card.element.remove();
    suppressTaps(element);
  }

  async function update() {
    const groups = [pending, expired];
    const revisions = new Map([...cards].map(([number, card]) => [number, card.trial.revision]));
    const pages = await Promise.all(
      groups.map(({ limit, status }) => fetchAwaitingTrials(context.study.name, limit, status)),
    );
    for (const [index, { trials, total }] of pages.entries()) {
      showTrials(groups[index].list, trials);
      groups[index].moreButton.hidden = total <= trials.length;
      groups[index].moreButton.textContent = `Show more (${formatCount(total - trials.length, "trial")} left)`;
    }
    const listed = new Set(pages.flatMap(({ trials }) => trials.map(({ trial }) => trial)));
    // A card that changed during the request, by an undo, is newer than these lists.
    const staleCards = [...cards].filter(
      ([number, card]) => !listed.has(number) && revisions.get(number) === card.trial.revision,
    );
    await Promise.all(staleCards.map(([, card]) => removeStaleCard(card)));
    emptyHint.hidden = pending.list.hasChildNodes();
    expiredSection.hidden = !expired.list.hasChildNodes();
    savedSection.hidden = !savedList.hasChildNodes();
    element.hidden = false;
  }

  /**
   * Show the trials of an ask, and move the confirmations below them.
   * @param {Trial[]} trials
   */
  function showAskedTrials(trials) {
    for (const card of cards.values()) {
      if (card.state !== "saved" || savedList.contains(card.element)) continue;
      card.element.style.minHeight = "";
      savedList.prepend(card.element);
    }
    pending.limit += trials.length;
    showTrials(pending.list, trials);
    emptyHint.hidden = true;
    suppressTaps(element);
    cards.get(trials[0].trial)?.element.focus({ preventScroll: true });
  }

  return { element, update, showAskedTrials };
}
