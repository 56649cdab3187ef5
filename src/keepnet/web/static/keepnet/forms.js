// What every form does: it is sent once, only while the login lasts, and its unsaved work is not left in silence.
import { ask, quietly, token } from "./requests.js";

const preparations = new WeakMap();
let sending = null;

export const markUnsaved = (form) => (form.dataset.guarded = "unsaved");

// The form is sent once `prepare` has ended, unless that gives false.
export const beforeSending = (form, prepare) => preparations.set(form, prepare);

addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post" || !form.closest(".kn") || "own" in form.dataset) return;
  event.preventDefault();
  if (sending || (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm))) return;
  sending = form;
  try {
    await ask("/session/", "Nothing was sent, and what you entered is still here.");
    if ((await preparations.get(form)?.()) === false) return void (sending = null);
    // A live page may have replaced the form by now, and a new login has another token.
    const copy = Object.assign(document.createElement("form"), { method: "post", action: form.getAttribute("action") ?? "", hidden: true });
    const values = new FormData(form);
    values.set("csrfmiddlewaretoken", token());
    if (submitter?.name) values.set(submitter.name, submitter.value);
    for (const [name, value] of values) copy.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    document.body.append(copy);
    copy.submit();
  } catch (error) {
    sending = null;
    quietly(error);
  }
});

addEventListener("pageshow", () => (sending = null));
addEventListener("input", ({ target }) => {
  const form = target.closest?.("[data-guarded]");
  if (form) markUnsaved(form);
});
addEventListener("beforeunload", (event) => {
  const unsaved = document.querySelector("[data-guarded=unsaved]");
  if (unsaved && unsaved !== sending) event.preventDefault();
});

export function showRefusal() {
  const wrong = document.querySelector(".kn [aria-invalid=true]") ?? document.querySelector(".kn [data-guarded] [role=alert]:not([hidden])");
  wrong?.focus({ preventScroll: true });
  wrong?.scrollIntoView({ block: "center" });
}
