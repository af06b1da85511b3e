// A live page is drawn from its address alone. A control changes the address, and the page that the
// server gives for it takes this one's place. The same is done now and then, to follow a run.

import { byId, report, root, send } from "./common.js";
import { beingEdited, morph } from "./morph.js";
import { emptySlots, resumeSlots, suspendSlots } from "./slots.js";

const TYPING_MILLISECONDS = 150;
const PATIENCE_MILLISECONDS = 30_000;

let view = new URLSearchParams(byId("page").dataset.view ?? location.search);
let isChanged = false; // since the page was last drawn
let request, timer, gesture;

const address = () => `${location.pathname}${view.size ? "?" : ""}${view}`;

// What only the browser knows: its time zone, and the address by which it reaches the server.
function localise(page) {
  for (const time of page.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  for (const place of page.querySelectorAll("[data-root]")) place.textContent = root.href.slice(0, -1);
}

function refreshIn(milliseconds) {
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(refresh, milliseconds);
}

async function refresh() {
  if (document.hidden) return;
  const [own, began] = [(request = new AbortController()), Date.now()];
  const signal = AbortSignal.any([own.signal, AbortSignal.timeout(PATIENCE_MILLISECONDS)]);
  let pause = 2000;
  try {
    const response = await send(location.href, { signal, headers: { Accept: "text/html" } });
    if (response.redirected) return location.assign(response.url);
    const model = new DOMParser().parseFromString(await response.text(), "text/html");
    if (own.signal.aborted) return;
    draw(model);
    pause = Math.max("active" in byId("page").dataset ? 700 : 3000, 5 * (Date.now() - began));
  } catch (error) {
    if (own.signal.aborted) return;
    byId("connection").textContent = `${error.message} This page keeps trying.`;
    for (const stale of document.querySelectorAll("[data-passing]")) stale.replaceChildren("Progress unknown");
    emptySlots();
  }
  refreshIn(pause);
}

function draw(model) {
  localise(model);
  morph(byId("page"), model.getElementById("page"));
  document.title = model.title;
  byId("connection").textContent = "";
  view = new URLSearchParams(byId("page").dataset.view ?? location.search);
  if (isChanged && !("fault" in byId("page").dataset)) history.replaceState(null, "", address());
  isChanged = false;
  resumeSlots();
}

// An empty value takes a key out. The steps of one gesture share an entry in the history.
function change(pairs, control) {
  for (const [key] of pairs) view.delete(key);
  for (const [key, value] of pairs) if (value) view.append(key, value);
  history[control && control === gesture ? "replaceState" : "pushState"](null, "", address());
  [gesture, isChanged] = [control, true];
  report(null);
  suspendSlots();
  refreshIn(control ? TYPING_MILLISECONDS : 0);
}

async function act(form) {
  const { url, method, question, then } = form.dataset;
  if (question && !confirm(question)) return;
  const inputs = [...form.querySelectorAll("input")];
  const json = Object.fromEntries(inputs.map((i) => [i.name, i.type === "number" ? i.valueAsNumber : i.value]));
  await send(url, { method, json });
  inputs.forEach((input) => beingEdited.delete(input));
  form.closest("details")?.removeAttribute("open");
  report(null);
  if (then) location.assign(then);
  else refreshIn(0);
}

const page = byId("page");
const isContinuous = (control) => control.matches("[type=range], [type=search]");
const setting = (control) => [[control.name, control.value], ...new URLSearchParams(control.dataset.also ?? "")];

page.addEventListener("input", ({ target }) => {
  if (isContinuous(target)) change(setting(target), target);
  else beingEdited.add(target);
});

page.addEventListener("change", ({ target }) => {
  if (isContinuous(target)) gesture = null;
  else if (!target.form && target.reportValidity()) {
    beingEdited.delete(target);
    change(setting(target));
  }
});

page.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.dataset.url) return act(event.target).catch(report);
  for (const control of event.target.elements) beingEdited.delete(control);
  change([...new FormData(event.target)]);
});

page.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-change]");
  const fold = event.target.closest("details[data-open] > summary")?.parentNode;
  // The second click of a double one could land on whatever has taken the button's place.
  if (event.detail > 1 && event.target.closest("form[data-url] button")) event.preventDefault();
  if (fold) {
    event.preventDefault();
    const others = view.getAll("open").filter((name) => name !== fold.dataset.open);
    fold.open = !fold.open;
    change([...others, fold.open ? fold.dataset.open : ""].map((name) => ["open", name]));
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const only = link.dataset.only?.split(" "); // the rest of its address is for a new tab
    change([...new URL(link.href).searchParams].filter(([key]) => !only || only.includes(key)));
    byId(link.dataset.change)?.focus();
  }
});

addEventListener("popstate", () => {
  [view, gesture, isChanged] = [new URLSearchParams(location.search), null, false];
  for (const control of page.querySelectorAll("input")) beingEdited.delete(control);
  suspendSlots();
  refreshIn(0);
});
document.addEventListener("visibilitychange", () => refreshIn(0));

localise(document);
resumeSlots();
refreshIn(700);
