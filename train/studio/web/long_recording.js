// A long recording that is dropped on the page, or chosen, and then cut into clips by `voxkiln segment`.

import { byId, post, refresh, say, showingErrors, state } from "./api.js";
import { isRunning, showJob } from "./job.js";

const TEXT = /\.(txt|md|srt|vtt|ass|ssa|sbv|textgrid)$/i;
const upload = (file) => file && post("uploads", file, { name: file.name });
const holdsFiles = (event) => event.dataTransfer.types.includes("Files");

showJob("segment", {
  running: "Cutting the recording…",
  done: "The recording is cut",
  failed: "The recording could not be cut",
  stopped: "Stopped, and no clip was added",
});

byId("long").onsubmit = showingErrors(async () => {
  if (byId("segment").ariaDisabled === "true") return;
  if (isRunning(state.jobs.segment)) throw new Error("Another recording is being cut. Wait for it, or stop it.");
  byId("segment").ariaDisabled = true;
  say("segment", "Copying…");
  try {
    const [recording, text] = await Promise.all(["long-recording", "long-text"].map((id) => upload(byId(id).files[0])));
    await post("segment", { recording, text, speaker: byId("speaker").value || null });
    byId("long").reset();
  } finally {
    byId("segment").ariaDisabled = false;
    say("segment", "Cut into clips");
  }
  await refresh();
  byId("segment-job").scrollIntoView({ block: "nearest" });
});

document.addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener(
  "drop",
  showingErrors((event) => {
    document.body.classList.remove("dragging");
    if (!holdsFiles(event) || event.target.matches?.("input[type=file]")) return;
    event.preventDefault();
    const files = [...event.dataTransfer.files];
    const texts = files.filter((file) => TEXT.test(file.name));
    const recordings = files.filter((file) => !TEXT.test(file.name));
    if (texts.length > 1 || recordings.length > 1) throw new Error("Drop one recording at a time, with its text.");
    for (const [id, [file]] of [["long-recording", recordings], ["long-text", texts]]) {
      if (!file) continue;
      const chosen = new DataTransfer();
      chosen.items.add(file);
      byId(id).files = chosen.files;
    }
    document.dispatchEvent(new CustomEvent("show-step", { detail: "record" }));
    // A recording that comes alone waits, since its text may be dropped next.
    if (byId("long-recording").files.length && byId("long-text").files.length) byId("long").requestSubmit();
    else byId("segment").focus();
  }),
);
