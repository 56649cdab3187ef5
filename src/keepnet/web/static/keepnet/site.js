// A part marked data-live is replaced with the same part of a fresh copy of the page, for as long as it is so marked.
let isPressing = false;
addEventListener("pointerdown", () => (isPressing = true));
addEventListener("pointerup", () => (isPressing = false));

async function refresh() {
  const part = document.querySelector("[data-live]");
  if (!part) return;
  try {
    if (!document.hidden) {
      const copy = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      const fresh = copy.querySelector(".kn")?.children[[...part.parentElement.children].indexOf(part)];
      const isInUse = isPressing || String(getSelection()) || part.querySelector(":focus-visible");
      if (fresh && !isInUse) part.replaceWith(fresh);
    }
  } catch {
    // The server is restarting.
  }
  setTimeout(refresh, 1500);
}
setTimeout(refresh, 1000);

addEventListener("click", (event) => {
  const question = event.target.closest?.("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.querySelector("[data-submits]")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
});

// A form marked data-fills puts its answer into the element that it names.
for (const form of document.querySelectorAll("[data-fills]")) {
  const fill = async (event) => {
    event?.preventDefault();
    const answer = await fetch(`${form.action}?${new URLSearchParams(new FormData(form))}`);
    if (answer.ok && !answer.redirected) document.querySelector(form.dataset.fills).innerHTML = await answer.text();
  };
  form.addEventListener("submit", fill);
  fill();
}
