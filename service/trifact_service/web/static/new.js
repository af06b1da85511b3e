import { byId, call, coalesced, plural } from "./common.js";

const form = byId("spec");
let inputs = [];
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let idempotencyKey;

// What is not a number is sent as typed, for the server to name.
function scalar(text) {
  const number = Number(text.replaceAll("_", ""));
  if (text === "unset") return null;
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  return text && Number.isFinite(number) ? number : text;
}

function axis(text, field) {
  if (/\d,\d/.test(text)) {
    const message = "Put a space after each comma of a list, and no comma inside a number.";
    throw Object.assign(new Error(message), { field });
  }
  const range = text.match(/^(\S+)\s+to\s+(\S+)(?:\s+(step|factor)\s+(\S+))?$/);
  if (range) return { from: scalar(range[1]), to: scalar(range[2]), [range[3]]: range[4] && scalar(range[4]) };
  const values = text.split(/[*/(+]|\s-\s/.test(text) ? /,\s*(?![^(]*\))/ : /[,\s]+/).filter(Boolean).map(scalar);
  return values.length > 1 ? values : values[0];
}

function readSpec() {
  const spec = { parameters: {} };
  for (const input of inputs) {
    const text = input.value.trim();
    const [group, name] = input.name.split(".");
    if (!text) continue;
    if (group === "parameters") spec.parameters[name] = axis(text, input.name);
    else if (group === "stop") spec.stop = { ...spec.stop, [name]: name === "check" ? text : scalar(text) };
    else if (group === "checks") spec.checks = text.split("\n").map((line) => line.trim()).filter(Boolean);
    else if (group === "statistics") spec.statistics = text.split(/[,\s]+/);
    else if (group === "paired") spec.paired = text.split(";").map((names) => names.trim().split(/[,\s]+/));
    else spec[group] = group === "name" ? text : scalar(text);
  }
  return spec;
}

function asText(value, name) {
  if (value === undefined) return "";
  if (Array.isArray(value)) return value.map((item) => item ?? "unset").join(name === "checks" ? "\n" : ", ");
  return value.from === undefined ? String(value) : `${value.from} to ${value.to} step ${value.step}`;
}

// Each kind declares its own parameters. What was typed for one of the same name stays.
function showFieldsOf(kind) {
  const typed = new Map(inputs.map((input) => [input.name, input.value]));
  for (const part of ["main", "more"]) {
    byId(`${part}-parameters`).replaceChildren(byId(`${part}-of-${kind}`).content.cloneNode(true));
  }
  inputs = [...form.querySelectorAll("[name]")];
  for (const input of inputs) input.value = typed.get(input.name) ?? "";
}

function loadPreset() {
  const preset = JSON.parse(byId("preset").value);
  showFieldsOf(preset.kind);
  for (const input of inputs) {
    input.value = asText(input.name.split(".").reduce((part, key) => part?.[key], preset), input.name);
    if (input.value) input.closest("details")?.setAttribute("open", "");
  }
}

// Returns the input at fault, if the error names one.
function showError(error) {
  const field = error?.field ?? "";
  const culprit = inputs.find(({ name }) => `${field}.`.startsWith(`${name}.`))
    ?? inputs.find(({ name }) => field === "stop" && name === "stop.violations");
  for (const input of inputs) {
    input.ariaInvalid = String(input === culprit);
    byId(`${input.name}-error`).textContent = input === culprit ? error.message.replace(`${field}: `, "") : "";
  }
  culprit?.closest("details")?.setAttribute("open", "");
  byId("size").classList.toggle("error", Boolean(error));
  if (error) byId("size").textContent = culprit ? `Check ${culprit.labels[0].textContent}, above.` : error.message;
  return culprit;
}

const validate = coalesced(async () => {
  try {
    const outline = await call("/v1/experiments?validate_only=true", { json: readSpec() });
    showError(null);
    const trials = `${outline.spec.stop ? "at most " : ""}${plural(outline.trials_total, "trial")}`;
    const ignored = outline.ignored.length ? ` No effect here: ${outline.ignored.join(", ")}.` : "";
    byId("size").textContent = `${plural(outline.cells, "cell")}, ${trials}, ${plural(outline.checks.length, "check")}.${ignored}`;
  } catch (error) {
    showError(error);
  }
});

let pause;
form.oninput = (event) => {
  if (!event || event.target.id === "preset") loadPreset();
  if (event?.target.id === "kind") {
    byId("checks").value = ""; // each kind has its own
    showFieldsOf(byId("kind").value);
  }
  idempotencyKey = newKey();
  clearTimeout(pause);
  pause = setTimeout(validate, event ? 250 : 0);
};

form.onsubmit = async (event) => {
  event.preventDefault();
  try {
    const headers = { "Idempotency-Key": idempotencyKey };
    const experiment = await call("/v1/experiments", { json: readSpec(), headers });
    location.assign(`/experiments/${experiment.id}`);
  } catch (error) {
    showError(error)?.focus();
  }
};

form.oninput();
