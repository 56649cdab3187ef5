// The SQL console. A query lies in the address's fragment, so that Back and bookmarks work, and it can be cancelled.
import { ask, quietly } from "./requests.js";

const form = document.getElementById("console");
const [result, cancel] = ["result", "cancel"].map((id) => document.getElementById(id));
const { query, at, history: everyRun } = form.elements;
let running;

const say = (text, className) => result.append(Object.assign(document.createElement("p"), { textContent: text, className }));

async function run(isDownload) {
  running?.abort();
  const own = (running = new AbortController());
  const body = new FormData(form);
  if (isDownload) body.set("download", "");
  result.replaceChildren();
  say("Running…", "empty busy");
  cancel.hidden = false;
  try {
    const answer = await ask("/sql/", "The query was not run.", { method: "POST", body, signal: own.signal });
    if (!answer.headers.has("Content-Disposition")) return void (result.innerHTML = await answer.text());
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: "rows.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    result.replaceChildren();
    say("Downloaded as rows.csv.", "quiet");
    for (const line of decodeURIComponent(answer.headers.get("Keepnet-Warnings")).split("\n").filter(Boolean)) say(line, "notice");
  } catch (error) {
    if (running === own) result.replaceChildren();
    if (running === own && error.name === "AbortError") say("The query was cancelled.", "notice");
    quietly(error);
  } finally {
    if (running === own) cancel.hidden = true;
  }
}

function restore() {
  const saved = new URLSearchParams(location.hash.slice(1));
  if (!saved.has("query")) return false;
  [query.value, at.value, everyRun.checked] = [saved.get("query"), saved.get("at"), saved.has("history")];
  run(false);
  return true;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const hash = `#${new URLSearchParams({ query: query.value, at: at.value, ...(everyRun.checked && { history: "" }) })}`;
  if (hash !== location.hash) history.pushState(null, "", hash);
  run(event.submitter?.name === "download");
});
addEventListener("popstate", () => {
  if (location.hash === "#kn" || restore()) return;
  running?.abort();
  running = null;
  cancel.hidden = true;
  result.replaceChildren();
});
cancel.addEventListener("click", () => running.abort());
query.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
document.getElementById("tables").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  query.value = `SELECT * FROM ${target.textContent} LIMIT 100`;
  form.requestSubmit();
});
restore();
