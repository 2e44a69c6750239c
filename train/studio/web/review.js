// The list of clips, with the doubtful ones first.

import { byId, counted, follow, get, post, say, shortcuts, showingErrors, state } from "./api.js";
import { clipCard, hasDraft, togglePlaying } from "./clip.js";

const AT_ONCE = 30;
const MOST_AT_ONCE = 1000;
// A corpus up to this size is checked again unasked, since that takes only seconds.
const QUICK_TO_CHECK = 500;
const list = byId("clips");
const filter = () => byId("show").querySelector(":checked").value;
const cards = () => [...list.children];
let loads = 0;
// What the list shows: the studio's version, and the clips as one string.
let listed = {};

const query = () => ({ show: filter(), search: byId("search").value.trim() });
const fingerprint = (clips) => clips.map((clip) => clip.html).join();

function showRest(total, rest) {
  const empty = {
    attention: state.counts.fine ? "No clip needs a look." : "There are no clips yet. Record some first.",
    "left-out": "Nothing is left out.",
    all: "There are no clips yet. Record some first.",
  };
  say("no-clips", total || cards().length ? "" : query().search ? "No clip matches." : empty[filter()]);
  say("more", rest > 0 ? `Show more (${rest.toLocaleString("en")} left)` : "");
}

/** With `politely`, a list that is in use is left alone, and a button offers the new one. */
async function load({ count = AT_ONCE, politely = false } = {}) {
  const [number, version] = [++loads, state.version];
  const { total, items } = await get("clips", { ...query(), count: Math.min(count, MOST_AT_ONCE) });
  if (number !== loads) return;
  const isSame = fingerprint(items) === listed.clips;
  const isPlaying = [...list.querySelectorAll("audio")].some((player) => !player.paused);
  const isInUse = isPlaying || list.contains(document.activeElement) || (cards().length && list.matches(":hover"));
  listed.version = version;
  if (politely && (isSame || isInUse || list.querySelector(".editor"))) {
    const shown = new Set(cards().map((card) => card.clip.html));
    byId("refresh").hidden = items.every((clip) => shown.has(clip.html));
    if (isSame) showRest(total, total - items.length);
    return;
  }
  // A text that could not be saved stays on the page.
  const drafts = cards().filter(hasDraft);
  const others = items.filter((clip) => !drafts.some((card) => card.clip.key === clip.key));
  const place = cards().findIndex((card) => card.contains(document.activeElement));
  list.replaceChildren(...drafts, ...others.map(clipCard));
  cards()[Math.min(place, cards().length - 1)]?.focus();
  listed.clips = fingerprint(items);
  byId("refresh").hidden = true;
  showRest(total, total - items.length);
}

const reload = (politely) => load({ count: Math.max(AT_ONCE, cards().length), politely });

async function showMore() {
  // Clips that were corrected here have left the studio's list, so it is asked for some that are shown already.
  const shown = new Set(cards().map((card) => card.clip.key));
  const start = Math.max(0, cards().length - list.querySelectorAll(".changed").length);
  const { total, items } = await get("clips", { ...query(), start });
  const added = items.filter((clip) => !shown.has(clip.key)).map(clipCard);
  list.append(...added);
  added[0]?.focus();
  showRest(total, total - start - items.length);
}

function move(offset) {
  const place = cards().findIndex((card) => card.contains(document.activeElement));
  if (place === cards().length - 1 && offset > 0 && !byId("more").hidden) return showMore();
  cards()[place < 0 ? 0 : place + offset]?.focus();
}

const inFocusedCard = (selector) => document.activeElement.closest("#clips .clip")?.querySelector(selector);

function checkingText({ jobs: { check }, unheard, not_heard_since: obstacle, checked }) {
  if (check?.state === "running") return `Checking the clips… ${check.log.at(-1) ?? ""}`;
  if (check?.state === "failed" && !checked) return `The check failed. ${check.result}`;
  const compared = checked ? "Every clip is checked." : "The clips have changed since they were last compared.";
  if (obstacle) return `${compared} Whisper does not listen, since ${obstacle}.`;
  return unheard ? `${compared} Whisper has ${counted(unheard, "clip")} left to hear.` : compared;
}

follow((now) => {
  const { doubtful, rejected, fine } = now.counts;
  const counts = [doubtful + rejected, now.counts["left out"], doubtful + rejected + fine];
  byId("show").querySelectorAll("span").forEach((span, index) => say(span, counts[index].toLocaleString("en")));
  say("checking", counts[2] ? checkingText(now) : "");
  say("stops", now.stops && `A build would stop. ${now.stops}`);
  byId("check").hidden = !counts[2] || now.jobs.check?.state === "running";
  if (!byId("review").hidden && listed.version !== undefined && now.version !== listed.version) {
    showingErrors(() => reload(true))();
  }
});

byId("review").addEventListener(
  "entered",
  showingErrors(async () => {
    const { doubtful, rejected, fine } = state.counts;
    if (listed.version === undefined && fine && !doubtful && !rejected && state.checked) {
      byId("show").querySelector("[value=all]").checked = true;
    }
    await load();
    if (!state.checked && doubtful + rejected + fine <= QUICK_TO_CHECK) await post("check");
  }),
);
list.addEventListener("changed", ({ target }) => {
  target.classList.add("changed");
  target.classList.toggle("settled", target.clip.status === "fine");
});
document.addEventListener("undone", showingErrors(() => byId("review").hidden || reload(false)));
byId("show").onchange = byId("search").oninput = showingErrors(() => load());
byId("refresh").onclick = showingErrors(() => reload(false));
byId("more").onclick = showingErrors(showMore);
byId("check").onclick = showingErrors(() => post("check"));
shortcuts(byId("review"), {
  j: () => move(1),
  k: () => move(-1),
  e: () => inFocusedCard("[data-action=edit], [data-action=take-back]")?.click(),
  " ": () => togglePlaying(inFocusedCard("audio")),
});
