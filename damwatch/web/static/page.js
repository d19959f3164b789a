// Refreshes the page, warns when that fails, and sends its forms to the API.

import { show } from "./charts.js";

const REFRESH_MS = 5000;
const QUICK_REFRESH_MS = 700;
const TIMEOUT_MS = 8000;
const CHANGE_TIMEOUT_MS = 60000;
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
  keepSeen(old, section);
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

// An answer that is being typed is about the alarm as it stood then, however it has grown since.
function keepSeen(old, section) {
  for (const field of old.querySelectorAll("[data-seen]")) {
    const typed = [...field.form.querySelectorAll("input:not([type=hidden])")].some((input) => input.value);
    const successor = section.querySelector(`#${field.form.id} [name=${field.name}]`);
    if (typed && successor) [successor.dataset.seen, successor.value] = [successor.value, field.value];
  }
}

// After a refusal the person has been told, and the next try is about the alarm as it now stands.
async function renewSeen() {
  await refresh();
  for (const field of main.querySelectorAll("[data-seen]")) field.value = field.dataset.seen || field.value;
}

function filter() {
  const wanted = document.getElementById("filter")?.value.trim().toLowerCase() ?? "";
  for (const row of main.querySelectorAll("[data-name]")) {
    row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
  }
}

async function send(address, method, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    return await (await fetch(address, { ...options, signal: AbortSignal.timeout(CHANGE_TIMEOUT_MS) })).json();
  } catch {
    return { detail: "damwatch did not answer, so this may not have been done" };
  }
}

// Resolves to whether the person confirms what damwatch has questioned.
function ask(questions) {
  const dialog = document.getElementById("asking");
  const lines = questions.map((textContent) => Object.assign(document.createElement("p"), { textContent }));
  dialog.querySelector("div").replaceChildren(...lines);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}

async function change(form) {
  const [address, method] = [form.getAttribute("action"), form.dataset.method ?? "POST"];
  const fields = Object.fromEntries(new FormData(form));
  const reply = await send(address, method, fields);
  if (!reply.questions) return reply;
  if (await ask(reply.questions)) return send(address, method, { ...fields, confirm: true });
  if (fields.channel) await send(`/api/unconfirmed/${encodeURIComponent(fields.channel)}`, "DELETE");
  refresh();
  return { detail: "Nothing was changed." };
}

async function submit(event) {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = true;
  const { message, detail } = await change(form);
  if (form.querySelector("[data-seen]")) await renewSeen();
  button.disabled = false;
  const shown = document.getElementById(form.id) ?? form; // a refresh may have replaced it
  const refusal = shown.querySelector(".refusal");
  if (refusal) refusal.textContent = message ? "" : `✕ ${detail}`;
  if (!message) return refusal?.isConnected ? refusal.scrollIntoView({ block: "nearest" }) : say(`✕ ${detail}`);
  if (form.dataset.next) return location.assign(form.dataset.next);
  shown.reset();
  shown.closest("dialog")?.close();
  say(`✓ ${message}`);
  await refresh();
  setTimeout(refresh, 2 * QUICK_REFRESH_MS); // by then the record has been judged again
}

// A row's button names a dialog, and gives the fields that say which row it is about.
function openDialog({ opens, about, fields, action }) {
  const dialog = document.getElementById(opens);
  const form = dialog.querySelector("form");
  form.reset();
  form.querySelector(".refusal").textContent = "";
  if (action) form.setAttribute("action", action);
  for (const [name, value] of Object.entries(JSON.parse(fields))) form.elements[name].value = value;
  dialog.querySelector(".about").textContent = about;
  dialog.showModal();
}

function say(text) {
  const said = Object.assign(document.getElementById("said"), { textContent: text, hidden: false });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (said.hidden = true), 10000 + 50 * text.length);
}

document.addEventListener("submit", submit);
if (main) {
  for (const section of main.children) served.set(section.id, section.outerHTML);
  main.addEventListener("input", filter);
  main.addEventListener("click", ({ target }) => {
    const next = location.pathname + location.search;
    if (target.matches(".sign-in")) target.search = new URLSearchParams({ next });
    if (target.dataset.opens) openDialog(target.dataset);
    if ("closes" in target.dataset) target.closest("dialog").close();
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
