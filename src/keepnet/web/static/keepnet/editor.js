// The rule editor. The text is the one truth: a click in the stored page only proposes lines for it.
const byId = (id) => document.getElementById(id);
const text = byId("text");
const frame = byId("stored");
let timer, clicked, repeated;
let asked = 0;

async function preview() {
  const turn = ++asked;
  const answer = await fetch(`/rules/-/preview/?page=${byId("sample")?.value ?? ""}`, {
    method: "POST",
    body: new FormData(byId("editor")),
  });
  const html = await answer.text();
  if (turn !== asked || !answer.ok || answer.redirected) return;
  const hasNoField = /fields\]\s*$/.test(text.value);
  byId("preview").innerHTML = hasNoField ? '<p class="empty">Add a field to see rows.</p>' : html;
}

text.addEventListener("input", () => {
  byId("refusal")?.remove();
  clearTimeout(timer);
  timer = setTimeout(preview, 250);
});

const usable = (name) => /^[a-z][\w-]*$/i.test(name) && !/\d{3}/.test(name); // generated names change between visits

function step(element, { withId = true, classes = [...element.classList] } = {}) {
  if (withId && usable(element.id)) return `${element.localName}#${element.id}`;
  return [CSS.escape(element.localName), ...classes.filter(usable).slice(0, 2)].join(".");
}

const twinsOf = (node) => [...(node.parentElement?.children ?? [])].filter((other) => other.localName === node.localName);

// The shortest path from the element up that finds it first within the scope. An ID belongs to one item only.
function pathTo(element, scope) {
  for (const counted of [false, true]) {
    let path = "";
    for (let node = element; node && node !== scope; node = node.parentElement) {
      const twins = twinsOf(node);
      const position = counted && twins.length > 1 ? `:nth-of-type(${twins.indexOf(node) + 1})` : "";
      path = step(node, { withId: scope === frame.contentDocument }) + position + (path && ` > ${path}`);
      if (scope.querySelector(path) === element) return path;
    }
  }
  return step(element);
}

// The nearest thing around the element that has siblings of its own make, such as a list's item. The lines of a
// card are not that, where the card itself repeats.
function repeatedAround(element) {
  const found = [];
  for (let node = element; node.parentElement && node.localName !== "body"; node = node.parentElement) {
    const twins = twinsOf(node);
    // Classes that tell one item from the next, such as odd and even, are left out.
    const classes = [...node.classList].filter((name) => twins.filter((twin) => twin.classList.contains(name)).length > twins.length * 0.7);
    const isAlike = classes.length || !node.classList.length || ["li", "tr"].includes(node.localName);
    if (twins.length > 2 && isAlike && !["td", "th"].includes(node.localName)) found.push({ node, own: step(node, { withId: false, classes }) });
  }
  const best = found.find(({ node }) => !["p", "span", "a", "b"].includes(node.localName)) ?? found[0];
  if (!best) return null;
  const isNested = found.some(({ node }) => node !== best.node && node.contains(best.node));
  const parent = best.node.parentElement;
  let selector = `${step(parent, { withId: !isNested })} > ${best.own}`;
  const holder = parent.parentElement?.closest("[id]");
  if (isNested && best.node.localName === "li") selector = `li ${selector}`;
  else if (!isNested && !usable(parent.id) && holder && usable(holder.id)) selector = `${step(holder)} ${selector}`;
  return { node: best.node, selector: best.node.matches(selector) ? selector : best.own };
}

function freeName(wanted) {
  const isTaken = (name) => text.value.split(/\.fields\]/).pop().split("\n").some((line) => line.split("=")[0].trim() === name);
  let name = wanted;
  for (let number = 2; isTaken(name); number++) name = `${wanted}_${number}`;
  return name;
}

function currentEach() {
  const line = text.value.match(/^each\s*=\s*(?:("(?:[^"\\]|\\.)*")|'([^']*)')/m);
  return line && (line[2] ?? JSON.parse(line[1]));
}

function propose() {
  const page = frame.contentDocument;
  let scope = page;
  try {
    scope = (currentEach() && clicked.closest(currentEach())) || page;
  } catch {
    // Half typed; the preview says what is wrong.
  }
  repeated = scope === page && !/^each\s*=/m.test(text.value) ? repeatedAround(clicked) : null;
  byId("repeat").hidden = !repeated;
  byId("each").textContent = repeated?.selector ?? "";
  if (repeated && byId("use-each").checked) scope = repeated.node;
  const selector = clicked === scope ? ":scope" : pathTo(clicked, scope);
  const isNumber = /^\D{0,4}\d[\d\s.,]*\D{0,4}$/.test(clicked.textContent.trim());
  byId("selector").value = selector;
  const heading = clicked.closest("table")?.querySelectorAll("th")[clicked.closest("td")?.cellIndex]?.textContent;
  const name = [...clicked.classList].find(usable) ?? (heading?.trim() || clicked.localName);
  byId("name").value = freeName(name.toLowerCase().replace(/[^\p{L}\d]+/gu, "_"));
  byId("type").value = clicked.localName === "img" ? "url" : clicked.localName === "time" ? "date" : isNumber ? "number" : "text";
  byId("proposal").hidden = false;
  byId("hint").hidden = true;
  page.querySelectorAll("[data-picked]").forEach((element) => element.removeAttribute("data-picked"));
  const scopes = scope === page ? [page] : page.querySelectorAll(repeated?.selector ?? currentEach());
  for (const one of scopes) (selector === ":scope" ? one : one.querySelector(selector))?.setAttribute("data-picked", "");
}

function addField() {
  const [name, selector, type] = ["name", "selector", "type"].map((id) => byId(id).value.trim());
  const key = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
  const value = type === "text" ? JSON.stringify(selector) : `{ css = ${JSON.stringify(selector)}, type = "${type}" }`;
  if (repeated && byId("use-each").checked) {
    text.value = text.value.replace(/\s*^(\[rule\..*\.fields\])/m, (_, table) => `\neach = ${JSON.stringify(repeated.selector)}\n\n${table}`);
  }
  text.value = `${text.value.trimEnd()}\n${key} = ${value}\n`;
  byId("proposal").hidden = true;
  byId("hint").hidden = false;
  preview();
}

if (frame) {
  const showSample = () => {
    frame.src = `/pages/${byId("sample").value}/frame/`;
    byId("proposal").hidden = true;
    preview();
  };
  frame.addEventListener("load", () => {
    const page = frame.contentDocument;
    const style = page.createElement("style");
    style.textContent = "* { cursor: crosshair } [data-picked] { outline: 2px solid #0891b2; background: #0891b233 }";
    page.head.append(style);
    page.addEventListener("click", (event) => {
      event.preventDefault();
      clicked = event.target;
      propose();
    });
    frame.dataset.ready = page.location.pathname;
  });
  byId("sample").addEventListener("change", showSample);
  byId("use-each").addEventListener("change", propose);
  byId("add").addEventListener("click", addField);
  showSample();
} else {
  preview();
}
