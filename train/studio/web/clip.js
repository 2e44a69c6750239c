// The controls of one clip. The studio renders the clip from the template that check.html and review.html use.

import { byId, get, post, refresh, showingErrors } from "./api.js";

/** The element for a clip. After a change, it is replaced by a new one, which then fires `changed`. */
export function clipCard(clip) {
  const template = document.createElement("template");
  // The template has escaped every text in it.
  template.innerHTML = clip.html;
  const card = template.content.firstElementChild;
  card.clip = clip;
  const actions = {
    edit: () => openEditor(card, "edit", clip.text || clip.heard),
    "use-heard": () => change(card, "edit", clip.heard),
    record: () => document.dispatchEvent(new CustomEvent("record-again", { detail: clip })),
    "leave-out": () => change(card, "leave-out"),
    approve: () => change(card, "approve"),
    // Nobody has read the words of speech that `segment` left out.
    "take-back": () => (clip.origin ? openEditor(card, "take-back", clip.heard || clip.text) : change(card, "take-back")),
  };
  for (const button of card.querySelectorAll("[data-action]")) {
    button.onclick = showingErrors(actions[button.dataset.action]);
  }
  return card;
}

export function togglePlaying(player) {
  if (player?.paused) return player.play();
  player?.pause();
}

function replace(card, clip) {
  const hadFocus = card.contains(document.activeElement);
  const next = clipCard(clip);
  card.replaceWith(next);
  if (hadFocus) next.focus();
  return next;
}

async function change(card, action, text) {
  const { key, text: seen } = card.clip;
  // In a corpus of many thousands of rows, a save takes seconds.
  if (card.ariaBusy === "true") return;
  card.ariaBusy = true;
  try {
    const clip = await post("edit", { action, key, seen, text });
    if (clip) replace(card, clip).dispatchEvent(new Event("changed", { bubbles: true }));
  } catch (error) {
    // The person has now been told of the other change, so saving again may replace it.
    const current = error.isConflict && (await get("clip", { key }));
    if (current && card.querySelector(".editor")) card.clip = current;
    else if (current) replace(card, current);
    throw error;
  } finally {
    card.ariaBusy = false;
  }
  await refresh();
}

function openEditor(card, action, text) {
  if (card.querySelector(".editor")) return;
  const form = byId("editor").content.firstElementChild.cloneNode(true);
  const box = form.querySelector("textarea");
  const failure = form.querySelector(".failure");
  let isBusy = false;

  function close() {
    isBusy = true;
    replace(card, card.clip);
  }

  box.value = box.defaultValue = text ?? "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      await change(card, action, box.value);
    } catch (error) {
      failure.textContent = error.message + (error.isConflict ? "\nYour text is still above, and is not saved." : "");
      isBusy = false;
    }
  };
  box.onkeydown = (event) => {
    // Enter also ends the composing of Chinese and Japanese words.
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.key === "Enter" ? form.requestSubmit() : close();
  };
  // Moving on saves a correction. Playing this clip, or going to another window, does not.
  card.addEventListener("focusout", (event) => {
    const hasLeft = document.hasFocus() && event.relatedTarget && !card.contains(event.relatedTarget);
    if (hasLeft && !isBusy && action === "edit" && !failure.textContent && isChanged(box)) form.requestSubmit();
  });
  form.querySelector(".cancel").onclick = close;
  card.querySelector(".text").after(form);
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

const isChanged = (box) => box.value !== box.defaultValue;

/** Whether `element` holds a text that has been typed and not saved. */
export const hasDraft = (element) => [...element.querySelectorAll(".editor textarea")].some(isChanged);

addEventListener("beforeunload", (event) => hasDraft(document) && event.preventDefault());
