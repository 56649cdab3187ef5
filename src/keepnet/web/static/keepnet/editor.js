// The rule editor. The TOML text is the one truth: each click is a step that the server turns into the next text.
import { beforeSending, markUnsaved } from "./forms.js";
import { colourOf, Picker } from "./picker.js";
import { ask, debounced, fill, quietly } from "./requests.js";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const [form, text, name, sample, refusal] = ["editor", "text", "name", "sample", "refusal"].map(byId);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const UNREACHED = "Your rule is still here.";

let state = { text: text.value, name: name.value, picks: {}, scope: null, selected: null, fields: [], items: [], can: [] };
let steps = Promise.resolve(), waiting = 0, mode = null, counting, counted, isRefused = false;
const undoing = [];

// Steps take turns, since each starts from the state that the last one left.
function take(action, given = {}, { keepsMessage = false } = {}) {
  form.setAttribute("aria-busy", ++waiting > 0);
  const step = async () => {
    const { picks, scope, selected, element } = state, before = { ...state, text: text.value };
    const request = { page: Number(sample.value), action, text: text.value, name: name.value, picks, scope, selected, element, ...given };
    const answer = await (await ask("/rules/-/step/", UNREACHED, { method: "POST", body: JSON.stringify(request) })).json();
    if (text.value !== before.text) return; // the user has typed on, and another step follows
    isRefused = Boolean(answer.error);
    if (answer.error || !keepsMessage) Object.assign(refusal, { textContent: answer.error ?? "", hidden: !answer.error });
    if (answer.error) return action === "show" ? showNothing() : refusal.scrollIntoView({ block: "nearest" });
    if (action !== "show" && answer.state.text !== before.text) {
      remember(() => restore(before));
      markUnsaved(form);
    }
    state = answer.state;
    if (action !== "show") text.value = state.text;
    byId("preview").innerHTML = answer.rows;
    render();
  };
  steps = steps.then(step).catch(quietly).finally(() => form.setAttribute("aria-busy", --waiting > 0));
  return steps;
}

function remember(undo) {
  undoing.push(undo);
  byId("undo").disabled = false;
}

function restore(before) {
  state = before;
  text.value = before.text;
  take("show");
}

function showNothing() {
  counting?.abort();
  counted = null;
  for (const id of ["preview", "count"]) byId(id).replaceChildren();
}

function render() {
  const hasFields = state.fields.length > 0 || Boolean(state.text);
  if (document.activeElement !== name) name.value = state.name;
  byId("start").hidden = hasFields;
  byId("made").hidden = byId("scope").hidden = !hasFields;
  byId("uncovered").hidden = state.is_covered !== false;
  byId("rows").hidden = !state.can.includes("rows");
  for (const radio of all("#rows input")) radio.checked = (radio.value === "items") === state.is_list;
  for (const radio of all("#scope input")) radio.checked = radio.value === state.scope;
  all("#scope label").at(-1).hidden = state.scope !== "written";
  renderFields();
  renderTools();
  picker.mark(state);
  if (counted !== state.text.replace(/^\[rule\..*$/gm, "")) count();
}

function renderFields() {
  const body = byId("fields").tBodies[0];
  while (body.rows.length > state.fields.length) body.lastElementChild.remove();
  state.fields.forEach((field, index) => {
    const row = body.rows[index] ?? body.appendChild(byId("field-row").content.firstElementChild.cloneNode(true));
    const part = (is) => row.querySelector(`[data-is=${is}]`);
    if (row.dataset.name !== field.name || document.activeElement !== part("name")) part("name").value = field.name;
    row.dataset.name = field.name;
    row.style.setProperty("--colour", colourOf(index));
    row.classList.toggle("selected", field.name === state.selected);
    part("type").value = field.type;
    part("key").checked = field.is_key;
    part("name").readOnly = part("type").disabled = part("remove").hidden = !field.is_own;
    const lack = !field.filled ? "empty here" : field.filled < state.row_count ? `in ${field.filled} of ${state.row_count}` : "";
    part("facts").textContent = part("facts").title = [lack, field.selector].filter(Boolean).join(": ");
    part("facts").classList.toggle("lacking", Boolean(lack));
  });
}

function renderTools() {
  for (const button of all("[data-does]")) button.hidden = !state.can.includes(button.dataset.does);
  for (const button of all("[data-mode]")) button.setAttribute("aria-pressed", button.dataset.mode === mode);
  all("[data-mode=example]")[0].hidden = !state.can.includes("example");
  const hints = { example: `Click another ${state.selected}.`, hide: "Click what is in the way." };
  const chosen = state.fields.find((field) => field.name === state.selected);
  const usual = !chosen ? "Click a value to make it a field." : chosen.filled ? `${chosen.name}:` : `Click the ${chosen.name} in the page.`;
  byId("hint").textContent = hints[mode] ?? usual;
}

// Counts a part at a time, so that a large crawl shows a figure at once, and an edit ends the count.
async function count() {
  counting?.abort();
  const { signal } = (counting = new AbortController());
  const total = { pages: 0, filled: 0, rows: 0, failed: 0 }, place = byId("count"), keys = new Set();
  let repeats = 0;
  byId("duplicates").hidden = true;
  const say = (words, isDone) => Object.assign(place, { textContent: words, className: isDone ? "" : "busy" });
  counted = state.text.replace(/^\[rule\..*$/gm, "");
  say(state.text && "Counting…", !state.text);
  try {
    for (let onward = state.text && [0, 0]; onward; ) {
      const body = new URLSearchParams({ text: state.text });
      const answer = await (await ask(`/rules/-/count/?crawl=${onward[0]}&after=${onward[1]}`, UNREACHED, { method: "POST", body, signal })).json();
      if (answer.error) return say(answer.error, true);
      for (const key in total) total[key] += answer.counts[key];
      for (const key of answer.keys) keys.has(key) ? repeats++ : keys.add(key);
      Object.assign(byId("duplicates"), { hidden: !repeats, textContent: `The key is repeated on ${plural(repeats, "row")}. To follow those, tick a field that tells them apart.` });
      onward = answer.onward;
      const where = total.filled < total.pages ? `${total.filled.toLocaleString("en")} of ${plural(total.pages, "page")}` : plural(total.pages, "page");
      say(`${plural(total.rows, "row")} from ${where}${onward ? " so far…" : ""}${total.failed ? `; it fails on ${total.failed}` : ""}`, !onward);
    }
  } catch (error) {
    if (!signal.aborted) showNothing();
    quietly(error);
  }
}

function editFields({ target }) {
  const removed = target.dataset.is === "remove" && target.closest("tr");
  const fields = [...byId("fields").tBodies[0].rows].filter((row) => row !== removed).map((row) => {
    const part = (is) => row.querySelector(`[data-is=${is}]`);
    return { was: row.dataset.name, name: part("name").value, type: part("type").value, is_key: part("key").checked };
  });
  take("fields", { fields });
}

function setMode(wanted) {
  mode = mode === wanted ? null : wanted;
  renderTools();
}

function onPick(element) {
  const was = mode;
  setMode(null);
  if (was === "hide") remember(picker.hide(element));
  else take(was ?? "click", { element: Number(element.dataset.keepnet) });
}

function showSample(options) {
  picker.show(sample.value);
  fill(byId("offers"), `/rules/-/offers/?page=${sample.value}`);
  take("show", {}, options).then(revealFirst);
}

const revealFirst = () => picker.reveal(state.items[0] ?? state.fields[0]?.marks[0]);

function showTab(tab) {
  for (const other of all("[role=tab]")) {
    other.setAttribute("aria-selected", other === tab);
    byId(other.getAttribute("aria-controls")).hidden = other !== tab;
  }
}

async function findPages() {
  const query = new URLSearchParams({ page: sample.value, q: byId("find").value });
  const { pages } = await (await ask(`/rules/-/pages/?${query}`, UNREACHED)).json();
  byId("find").setCustomValidity(pages.length ? "" : "No recent page has that in its URL or title. Paste its whole URL.");
  if (!byId("find").reportValidity()) return;
  sample.replaceChildren(...pages.map(([id, label]) => new Option(label, id)));
  showSample();
}

for (const tab of all("[role=tab]")) tab.addEventListener("click", () => showTab(tab));

const picker = sample && new Picker(byId("stored"), {
  onPick,
  onEscape: () => setMode(null),
  onLoad() {
    picker.mark(state);
    revealFirst();
  },
});

if (picker) {
  sample.addEventListener("change", () => showSample());
  byId("find").addEventListener("input", () => byId("find").setCustomValidity(""));
  byId("find").addEventListener("keydown", (event) => event.key === "Enter" && findPages().catch(quietly));
  text.addEventListener("input", () => (state.picks = {}));
  text.addEventListener("input", debounced(() => take("show"), 300));
  name.addEventListener("change", () => text.value.trim() && take("name"));
  for (const button of all("[data-does]")) button.addEventListener("click", () => take(button.dataset.does));
  for (const button of all("[data-mode]")) button.addEventListener("click", () => setMode(button.dataset.mode));
  for (const id of ["rows", "scope"]) {
    byId(id).addEventListener("change", ({ target }) => take(id, id === "rows" ? { value: target.value } : { scope: target.value }).then(() => isRefused && render()));
  }
  byId("undo").addEventListener("click", () => {
    undoing.pop()();
    byId("undo").disabled = !undoing.length;
  });
  byId("offers").addEventListener("click", ({ target }) => {
    const { offer, element } = target.closest("[data-offer]")?.dataset ?? {};
    if (offer) (element ? take("table", { element: Number(element) }) : take("offer", { value: offer })).then(revealFirst);
  });
  byId("fields").addEventListener("change", editFields);
  byId("fields").addEventListener("click", (event) => event.target.dataset.is === "remove" && editFields(event));
  byId("fields").addEventListener("focusin", ({ target }) => {
    const chosen = target.closest("tr").dataset.name;
    if (target.dataset.is === "name" && chosen !== state.selected) take("show", { selected: chosen });
  });
  // Enter in a field's name renames it, and must not save the rule.
  byId("fields").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target.localName !== "input") return;
    event.preventDefault();
    editFields(event);
  });
  addEventListener("keydown", (event) => event.key === "Escape" && setMode(null));
  beforeSending(form, async () => {
    await steps;
    // The server would refuse it too, but its new page would have nothing to undo.
    if (name.dataset.taken.split(" ").includes(name.value.trim().toLowerCase())) {
      Object.assign(refusal, { textContent: `There is already a rule named ${name.value.trim()}. Choose another name.`, hidden: false });
      refusal.scrollIntoView({ block: "nearest" });
      name.focus();
      return false;
    }
    // A name that was refused is still on the screen, and is not in the text.
    const isRenamed = all("#fields tbody tr").some((row) => row.querySelector("input").value.trim() !== row.dataset.name);
    return !(isRefused && (isRenamed || name.value.trim() !== state.name));
  });
  renderTools();
  showSample({ keepsMessage: true });
  if (!refusal.hidden && text.value.trim()) showTab(all("[role=tab]")[1]);
} else {
  showTab(all("[role=tab]")[1]);
  name.hidden = name.labels[0].hidden = all("[role=tab]")[0].hidden = true;
}
