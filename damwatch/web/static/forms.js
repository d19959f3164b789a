// Sends the page's forms to the API, and shows the answer.

import { QUICK_REFRESH_MS, refresh, seen } from "./page.js";
import { hold, release } from "./patch.js";

const TIMEOUT_MS = 60000;
let messageTimer;

async function send(address, method, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const reply = await fetch(address, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { ...(await reply.json()), status: reply.status };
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

// Fields of one name are joined: 4 and h, or a time and its offset.
function fieldsOf(form) {
  const data = new FormData(form);
  return Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name).join("")]));
}

async function change(form, address) {
  const [method, fields] = [form.dataset.method ?? "POST", fieldsOf(form)];
  const reply = await send(address, method, fields);
  if (!reply.questions) return reply;
  if (await ask(reply.questions)) return send(address, method, { ...fields, confirm: true });
  if (fields.channel) await send(`/api/unconfirmed/${encodeURIComponent(fields.channel)}`, "DELETE");
  // A form that was typed in is kept, to be corrected. One that is only a button is done with.
  return { [form.querySelector("input:not([type=hidden])") ? "detail" : "message"]: "Nothing was changed." };
}

async function submit(event) {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const buttons = form.querySelectorAll("button");
  hold(form);
  buttons.forEach((button) => (button.disabled = true));
  const reply = await change(form, event.submitter?.getAttribute("formaction") ?? form.getAttribute("action"));
  if (!reply.message) await refused(form, reply);
  buttons.forEach((button) => (button.disabled = false));
  if (reply.message) await done(form, reply.message);
}

async function refused(form, { status, detail }) {
  if (form.closest("main")) await refresh();
  const refusal = form.querySelector(".refusal");
  if (!refusal) return say(`✕ ${detail}`);
  if (status === 401 && form.id !== "sign-in") {
    const link = Object.assign(document.createElement("a"), { className: "sign-in", href: "/sign-in", textContent: "Sign in" });
    refusal.replaceChildren("✕ Your sign-in has ended, and nothing was changed. ", link, " and send it again.");
  } else refusal.textContent = `✕ ${detail}`;
  // The desk has said what changed, so the next try is about the alarm as it now stands.
  if (status === 400) form.querySelectorAll("[data-seen]").forEach((field) => (field.value = seen.get(field.name) ?? field.value));
  refusal.scrollIntoView({ block: "nearest" });
}

async function done(form, message) {
  if (form.dataset.next) return location.assign(form.dataset.next);
  clear(form);
  form.closest("dialog")?.close();
  say(`✓ ${message}`);
  await refresh();
  setTimeout(refresh, 2 * QUICK_REFRESH_MS); // by then the record has been judged again
}

function clear(form) {
  const kept = [...form.querySelectorAll("[data-kept]")].map((field) => [field, field.value]);
  form.reset();
  for (const [field, value] of kept) field.value = value;
  form.querySelector(".refusal").textContent = "";
  if (form.contains(document.activeElement)) document.activeElement.blur();
  release(form);
}

// A row's button names a dialog, and gives the fields that say which row it is about.
function openDialog({ opens, about, fields, action }) {
  const dialog = document.getElementById(opens);
  const form = dialog.querySelector("form");
  clear(form);
  hold(form);
  if (action) form.setAttribute("action", action);
  for (const [name, value] of Object.entries(JSON.parse(fields))) form.elements[name].value = value;
  form.querySelector(".about").textContent = about;
  dialog.showModal();
}

// By the server's clock. Its offset tells the two hours of an autumn night apart.
function fillInNow(form) {
  const [, time, offset] = document.querySelector("#foot time").dateTime.match(/(.{16}).*([+-].*)/);
  form.querySelector("[type=datetime-local]").value = time;
  form.querySelector("[data-offset]").value = offset;
  hold(form);
}

function say(text) {
  const said = Object.assign(document.getElementById("said"), { textContent: text, hidden: false });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (said.hidden = true), 10000 + 50 * text.length);
}

document.addEventListener("submit", submit);
document.addEventListener("input", ({ target }) => {
  if (target.form) hold(target.form);
  if (target.matches("[type=datetime-local]")) target.form.querySelector("[data-offset]")?.removeAttribute("value");
});
document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("a.sign-in") && document.getElementById("signing-in")) {
    event.preventDefault();
    document.getElementById("signing-in").showModal();
  }
  if (target.dataset.opens) openDialog(target.dataset);
  if ("closes" in target.dataset) target.closest("dialog").close();
  if ("now" in target.dataset) fillInNow(target.form);
  if (target.id === "said") target.hidden = true;
});
