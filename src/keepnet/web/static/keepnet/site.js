// What every page does.
import "./live.js";
import { showRefusal } from "./forms.js";
import { fill } from "./requests.js";

addEventListener("load", showRefusal);

for (const element of document.querySelectorAll("[data-loads]")) fill(element, element.dataset.loads);

// A form marked data-fills puts its answer into the element that it names.
for (const form of document.querySelectorAll("[data-fills]")) {
  const load = (event) => {
    event?.preventDefault();
    fill(document.querySelector(form.dataset.fills), `${form.action}?${new URLSearchParams(new FormData(form))}`);
  };
  form.addEventListener("submit", load);
  load();
}

document.querySelector(".prose mark")?.scrollIntoView({ block: "center" });

// Unfold's own switches are no buttons, so the keyboard could not reach them.
for (const element of document.querySelectorAll("#header-inner [x-on\\:click], #nav-sidebar [x-on\\:click], [x-ref=userButton]")) {
  if (element.matches("button, a[href], input")) continue;
  Object.assign(element, { tabIndex: 0, role: "button" });
  element.addEventListener("keydown", (event) => event.target === element && ["Enter", " "].includes(event.key) && element.click());
}

// An icon is a word in a font, which a screen reader would say.
const ICON_LABELS = { phishing: "Keepnet", dock_to_right: "Show or hide the menu" };
for (const icon of document.querySelectorAll(":is(#header-inner, #nav-sidebar) .material-symbols-outlined")) {
  const label = ICON_LABELS[icon.textContent.trim()];
  if (label) icon.closest("a, [role=button]")?.setAttribute("aria-label", label);
  else if (icon.parentElement.textContent.trim() !== icon.textContent.trim()) icon.ariaHidden = "true";
}
