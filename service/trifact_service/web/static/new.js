// The form holds texts. The server reads them as a spec, and writes a spec as texts.

import { byId, send } from "./common.js";

const PAUSE_MILLISECONDS = 250;
const form = byId("spec");
const inputs = () => [...form.querySelectorAll("[name]")];
const starts = [...byId("preset").options].filter((option) => option.dataset.texts);
const textsOf = (option) => JSON.parse(option.dataset.texts);

let draft; // `texts` by field and the `start` that they came from, kept in the history's entry
let idempotencyKey, timer, outlined;

function fill(state) {
  draft = state;
  for (const part of ["main", "more"]) {
    byId(`${part}-parameters`).replaceChildren(byId(`${part}-of-${draft.texts.kind}`).content.cloneNode(true));
  }
  byId("preset").value = draft.start;
  for (const input of inputs()) {
    input.value = draft.texts[input.name] ?? "";
    if (input.value) input.closest("details")?.setAttribute("open", "");
  }
  edited(0);
}

const startFrom = (option, more) => fill({ start: option.value, texts: { ...textsOf(option), ...more } });

// The kind's defaults, with what was typed by hand and means the same there.
function changeKind(kind) {
  const before = starts.find(({ value }) => value === draft.start);
  const typed = inputs().filter((input) =>
    "shared" in input.dataset && input.value && before && input.value !== textsOf(before)[input.name]);
  const plain = starts.findLast((option) => textsOf(option).kind === kind);
  startFrom(plain, Object.fromEntries(typed.map(({ name, value }) => [name, value])));
}

// Returns the input at fault, if the error names one.
function showError(error) {
  const field = error?.field ?? "";
  const culprit = inputs().find(({ name }) => `${field}.`.startsWith(`${name}.`))
    ?? inputs().find(({ name }) => name.startsWith(`${field}.`));
  for (const input of inputs()) {
    input.ariaInvalid = String(input === culprit);
    byId(`${input.name}-error`).textContent = input === culprit ? error.message.replace(`${field}: `, "") : "";
  }
  culprit?.closest("details")?.setAttribute("open", "");
  byId("size").classList.toggle("error", Boolean(error));
  if (error) byId("size").textContent = culprit ? `Check ${culprit.labels[0].textContent}, above.` : error.message;
  return culprit;
}

// Resolves to the spec as YAML. Only the answer for what the form holds now is shown.
function outline() {
  clearTimeout(timer);
  const own = (outlined ??= send("new/spec", { json: draft.texts }).then((response) => response.json()));
  return own.then(({ size, yaml }) => {
    if (own === outlined) {
      showError(null);
      byId("size").textContent = size;
    }
    return yaml;
  }, (error) => {
    if (own === outlined) {
      showError(error);
      outlined = null;
    }
    throw error;
  });
}

function edited(pause) {
  const now = Object.fromEntries(inputs().map(({ name, value }) => [name, value]));
  // Parameters stay in the order in which they were given, which numbers the cells.
  const names = Object.keys({ ...draft.texts, ...now }).filter((name) => now[name]);
  draft.texts = Object.fromEntries(names.map((name) => [name, now[name]]));
  history.replaceState(draft, "");
  idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
  outlined = null;
  byId("size").classList.remove("error");
  byId("size").textContent = "Working out the size…";
  clearTimeout(timer);
  timer = setTimeout(() => outline().catch(() => {}), pause);
}

form.oninput = ({ target }) => {
  if (target.id === "preset") startFrom(target.selectedOptions[0]);
  else if (target.id === "kind") changeKind(target.value);
  else if (target.name) edited(PAUSE_MILLISECONDS);
};

const withSpec = (use) => outline().then(use).catch((error) => showError(error)?.focus());

form.onsubmit = (event) => {
  event.preventDefault();
  const headers = { "Idempotency-Key": idempotencyKey };
  withSpec(async (body) => {
    const response = await send("v1/experiments", { method: "POST", body, headers });
    location.assign(`experiments/${(await response.json()).id}`);
  });
};

byId("download").onclick = () => withSpec((yaml) => {
  const href = URL.createObjectURL(new Blob([yaml], { type: "application/yaml" }));
  Object.assign(document.createElement("a"), { href, download: "spec.yaml" }).click();
});

byId("paste").onclick = async () => {
  try {
    const response = await send("new/fields", { method: "POST", body: byId("yaml").value });
    fill({ start: "pasted", texts: await response.json() });
    byId("yaml-error").textContent = "";
  } catch (error) {
    byId("yaml-error").textContent = error.message;
  }
};

if (history.state && byId(`main-of-${history.state.texts.kind}`)) fill(history.state);
else startFrom(starts[0]);
