// Requests to the server. When one can't be answered, a banner says why, until one is.
const banner = document.getElementById("connection");
const LOGIN_ENDED = "Your login has ended.";

export class Unanswered extends Error {}

export const token = () => document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";

export function complain(cause, consequence) {
  const text = `${cause} ${consequence} `;
  if (!banner.hidden && banner.firstChild?.data === text) return;
  banner.replaceChildren(text);
  if (cause === LOGIN_ENDED) {
    banner.append(Object.assign(document.createElement("a"), { href: "/login/?next=/", target: "_blank", text: "Log in again in a new tab" }));
  }
  banner.hidden = false;
}

// `consequence` says what it means for the user if there is no answer.
export async function ask(url, consequence, { headers = { "X-Requested-With": "fetch" }, ...options } = {}) {
  let cause = "The server can't be reached.";
  try {
    if (options.body instanceof FormData) options.body.set("csrfmiddlewaretoken", token());
    const answer = await fetch(url, { redirect: "manual", cache: "no-store", headers: { "X-CSRFToken": token(), ...headers }, ...options });
    if (answer.ok) {
      banner.hidden = true;
      return answer;
    }
    const causes = { 0: LOGIN_ENDED, 404: "This no longer exists.", 413: "That is too large to send." };
    cause = causes[answer.status] ?? `The server answered with ${answer.status}.`;
  } catch (error) {
    if (error.name === "AbortError") throw error;
  }
  complain(cause, consequence);
  throw new Unanswered(cause);
}

// Passes over a request that was cancelled, or whose failure the banner has told of.
export function quietly(error) {
  if (!(error instanceof Unanswered) && error.name !== "AbortError") throw error;
}

const pending = new WeakMap();

// Puts an answer into an element. A later request for the same element cancels this one, on the server too.
export async function fill(element, url, options = {}) {
  pending.get(element)?.abort();
  const own = new AbortController();
  pending.set(element, own);
  element.setAttribute("aria-busy", "true");
  try {
    element.innerHTML = await (await ask(url, "A part of this page could not be loaded.", { signal: own.signal, ...options })).text();
  } catch (error) {
    if (error.name !== "AbortError") element.innerHTML = '<p class="problem">This could not be loaded.</p>';
    quietly(error);
  } finally {
    if (pending.get(element) === own) element.removeAttribute("aria-busy");
  }
}

export function debounced(action, delay) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, delay);
  };
}
