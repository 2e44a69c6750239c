// A command that the studio runs: its stages, its progress, its result, and a button to stop it.

import { byId, duration, follow, post, refresh, say, showingErrors } from "./api.js";

export const isRunning = (job) => ["running", "stopping"].includes(job?.state);

/** Shows the job `name` in the element `NAME-job`. `titles` has a heading for each of its states. */
export function showJob(name, titles) {
  const card = byId("job").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  card.hidden = true;
  byId(`${name}-job`).append(card);
  part(".stop").onclick = showingErrors(async () => {
    await post("stop", undefined, { job: name });
    await refresh();
  });

  follow(({ jobs: { [name]: job } }) => {
    card.hidden = !job;
    if (!job) return;
    card.className = `card job ${job.state}`;
    say(part("h2"), { stopping: "Stopping…", ...titles }[job.state]);
    part(".stop").hidden = part("progress").hidden = !isRunning(job);
    if (job.fraction === null) part("progress").removeAttribute("value");
    else part("progress").value = job.fraction;
    const stage = (textContent) => Object.assign(document.createElement("li"), { textContent });
    part(".stages").replaceChildren(...job.stages.map(stage));
    // A line that is not indented only names a stage.
    const detail = job.log.at(-1)?.startsWith(" ") ? job.log.at(-1) : "";
    say(part(".now"), isRunning(job) ? `${duration(job.seconds)} so far. ${detail}` : "");
    say(part(".result"), isRunning(job) ? "" : job.result);
    say(part("pre"), [`$ ${job.command}`, ...job.log].join("\n"));
  });
}
