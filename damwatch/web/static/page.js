// Keeps the page fresh, says when it cannot, and sends its forms to the API.

import { show } from "./charts.js";

const EVERY = 5000;
const SOON = 700;
const PATIENCE = 8000;
const main = document.querySelector("main");
const served = new Map(); // each section's HTML, as the server last sent it
let asked = 0;
let timer, saying;

async function refresh() {
  const turn = ++asked;
  clearTimeout(timer);
  let page, trouble;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
    page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (reply.redirected) trouble = "You are signed out; load the page again to sign in.";
    else if (!reply.ok || !page.getElementById("figures")) {
      trouble = page.getElementById("cause")?.textContent ?? "damwatch does not answer.";
    }
  } catch {
    trouble = "damwatch does not answer: the dam may be unwatched.";
  }
  if (turn !== asked) return;
  timer = setTimeout(refresh, !trouble && page.querySelector("[data-soon]") ? SOON : EVERY);
  if (trouble) warn(trouble);
  else update(page);
}

function warn(trouble) {
  const lost = document.getElementById("lost");
  lost.textContent = `✕ ${trouble} This is how things stood at ${main.querySelector("#foot time").textContent}.`;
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

// What somebody has opened, typed or scrolled to outlives the section.
function replace(old, section) {
  const path = (part) => (part.id ? `#${part.id}` : `#${part.form.id} [name=${part.name}]`);
  const kept = [...old.querySelectorAll("details, .scroll, .chart, select, input:not([type=hidden])")];
  const states = kept.map((part) => [part, path(part), part.scrollTop, part === document.activeElement]);
  old.replaceWith(section);
  for (const [part, selector, scrolled, focused] of states) {
    const heir = section.querySelector(selector);
    if (!heir) {
      if (part.matches(".chart")) window.Plotly?.purge(part);
    } else if (part.matches("details")) heir.open = part.open;
    else if (part.matches(".scroll")) {
      filter(); // first, as it changes the height
      heir.scrollTop = scrolled;
    } else if (part.matches("select")) heir.selectedIndex = Math.min(part.selectedIndex, heir.length - 1);
    else heir.replaceWith(part);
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
    signal: AbortSignal.timeout(2 * PATIENCE),
  });
  return reply.json();
}

async function submit(event) {
  event.preventDefault();
  const form = event.target;
  const button = form.querySelector("button");
  button.disabled = true;
  const silence = { detail: "damwatch did not answer, so this may not have been done" };
  const { message, detail } = await send(form).catch(() => silence);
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
  clearTimeout(saying);
  saying = setTimeout(() => (said.hidden = true), 10000);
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
  timer = setTimeout(refresh, main.querySelector("[data-soon]") ? SOON : EVERY);
  show(document);
}
