// Refreshes the page, warns when that fails, and sends its forms to the API.

import { show } from "./charts.js";

const REFRESH_MS = 5000;
const QUICK_REFRESH_MS = 700;
const TIMEOUT_MS = 8000;
const main = document.querySelector("main");
const served = new Map(); // each section's HTML, as the server last sent it
let lastRequest = 0;
let timer, messageTimer;

async function refresh() {
  const request = ++lastRequest;
  clearTimeout(timer);
  let page, failure;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (reply.redirected) failure = "You are signed out; load the page again to sign in.";
    else if (!reply.ok || !page.getElementById("figures")) {
      failure = page.getElementById("cause")?.textContent ?? "damwatch does not answer.";
    }
  } catch {
    failure = "damwatch does not answer: the dam may be unwatched.";
  }
  if (request !== lastRequest) return;
  timer = setTimeout(refresh, !failure && page.querySelector("[data-soon]") ? QUICK_REFRESH_MS : REFRESH_MS);
  if (failure) warn(failure);
  else update(page);
}

function warn(failure) {
  const lost = document.getElementById("lost");
  lost.textContent = `✕ ${failure} This is how things stood at ${main.querySelector("#foot time").textContent}.`;
  lost.hidden = false;
  document.title = "✕ No contact with damwatch";
}

function update(page) {
  const sections = [...page.querySelector("main").children];
  const wanted = new Set(sections.map((section) => section.id));
  [...main.children].filter((old) => !wanted.has(old.id)).forEach((old) => old.remove());
  sections.forEach((section, place) => {
    const old = document.getElementById(section.id);
    if (old && served.get(section.id) === section.outerHTML) return;
    served.set(section.id, section.outerHTML);
    if (old) replace(old, section);
    else main.insertBefore(section, main.children[place]);
  });
  document.title = page.title;
  document.getElementById("lost").hidden = true;
  show(page);
}

// Replaces a section, and keeps its open details, typed text, scroll position and focus.
function replace(old, section) {
  const path = (part) => (part.id ? `#${part.id}` : `#${part.form.id} [name=${part.name}]`);
  const kept = [...old.querySelectorAll("details, .scroll, .chart, select, input:not([type=hidden])")];
  const states = kept.map((part) => [part, path(part), part.scrollTop, part === document.activeElement]);
  old.replaceWith(section);
  for (const [part, selector, scrolled, focused] of states) {
    const successor = section.querySelector(selector);
    if (!successor) {
      if (part.matches(".chart")) window.Plotly?.purge(part);
    } else if (part.matches("details")) successor.open = part.open;
    else if (part.matches(".scroll")) {
      filter(); // first, as it changes the height
      successor.scrollTop = scrolled;
    } else if (part.matches("select")) successor.selectedIndex = Math.min(part.selectedIndex, successor.length - 1);
    else successor.replaceWith(part);
    if (focused) section.querySelector(selector)?.focus({ preventScroll: true });
  }
}

function filter() {
  const wanted = document.getElementById("filter")?.value.trim().toLowerCase() ?? "";
  for (const row of main.querySelectorAll("[data-name]")) {
    row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
  }
}

async function send(form) {
  const reply = await fetch(form.getAttribute("action"), {
    method: form.dataset.method ?? "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(Object.fromEntries(new FormData(form))),
    signal: AbortSignal.timeout(2 * TIMEOUT_MS),
  });
  return reply.json();
}

async function submit(event) {
  event.preventDefault();
  const form = event.target;
  const button = form.querySelector("button");
  button.disabled = true;
  const noAnswer = { detail: "damwatch did not answer, so this may not have been done" };
  const { message, detail } = await send(form).catch(() => noAnswer);
  button.disabled = false;
  const shown = document.getElementById(form.id) ?? form; // a refresh may have replaced it
  const refusal = shown.querySelector(".refusal");
  if (refusal) refusal.textContent = message ? "" : `✕ ${detail}`;
  if (!message) return refusal?.isConnected ? refusal.scrollIntoView({ block: "nearest" }) : say(`✕ ${detail}`);
  if (form.dataset.next) return location.assign(form.dataset.next);
  shown.reset();
  say(`✓ ${message}`);
  refresh();
}

function say(text) {
  const said = Object.assign(document.getElementById("said"), { textContent: text, hidden: false });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (said.hidden = true), 10000);
}

document.addEventListener("submit", submit);
if (main) {
  for (const section of main.children) served.set(section.id, section.outerHTML);
  main.addEventListener("input", filter);
  main.addEventListener("click", ({ target }) => {
    const next = location.pathname + location.search;
    if (target.matches(".sign-in")) target.search = new URLSearchParams({ next });
  });
  main.addEventListener("zoom", ({ detail }) => {
    history.pushState(null, "", `?${new URLSearchParams(detail)}`);
    refresh();
  });
  addEventListener("popstate", refresh);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  timer = setTimeout(refresh, main.querySelector("[data-soon]") ? QUICK_REFRESH_MS : REFRESH_MS);
  show(document);
}
