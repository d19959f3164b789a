// Refreshes the page, and warns when that fails.

import { show } from "./charts.js";
import { patch } from "./patch.js";

const REFRESH_MS = 5000;
export const QUICK_REFRESH_MS = 700;
const TIMEOUT_MS = 8000;
const NO_ANSWER = "damwatch does not answer: the dam may be unwatched.";
const main = document.querySelector("main");
let lastRequest = 0;
let timer;
export let seen = new Map(); // how the alarm stands now, by the fields that say how it was seen

export async function refresh() {
  const request = ++lastRequest;
  clearTimeout(timer);
  let page, failure, signedOut;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if ((signedOut = reply.redirected)) failure = "Your sign-in has ended.";
    else if (!reply.ok || !page.getElementById("figures")) {
      failure = page.getElementById("cause")?.textContent ?? NO_ANSWER;
    }
  } catch {
    failure = NO_ANSWER;
  }
  if (request !== lastRequest) return;
  if (failure) warn(failure, signedOut);
  else update(page);
  schedule();
}

function schedule() {
  const soon = main.querySelector("[data-soon]") && document.getElementById("lost").hidden;
  timer = setTimeout(refresh, soon ? QUICK_REFRESH_MS : REFRESH_MS);
}

function warn(failure, signedOut) {
  const lost = document.getElementById("lost");
  lost.firstElementChild.textContent = `✕ ${failure} This is how things stood at ${main.querySelector("#foot time").textContent}.`;
  lost.querySelector(".sign-in").hidden = !signedOut;
  lost.hidden = false;
  document.title = "✕ No contact with damwatch";
}

function update(page) {
  const fresh = page.querySelector("main");
  seen = new Map([...fresh.querySelectorAll("[data-seen]")].map((field) => [field.name, field.value]));
  patch(main, fresh);
  filter();
  document.title = page.title;
  document.getElementById("lost").hidden = true;
  show(page);
}

function filter() {
  const wanted = document.getElementById("filter")?.value.trim().toLowerCase() ?? "";
  for (const row of main.querySelectorAll("[data-name]")) {
    row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
  }
}

if (main) {
  main.addEventListener("input", filter);
  main.addEventListener("zoom", ({ detail }) => {
    history.pushState(null, "", `?${new URLSearchParams(detail)}`);
    refresh();
  });
  addEventListener("popstate", refresh);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  schedule();
  show(document);
}
