import {
  byId, call, coalesced, count, element, isActive, plural, report, send, showProgress, withQuery,
} from "./common.js";

const base = `/v1/experiments/${byId("experiment").dataset.id}`;
const REDRAW_MILLISECONDS = 3000;
const TRIALS_SHOWN = 24;
const EVALUATION = byId("experiment").dataset.evaluation.split(" ").filter(Boolean);
const REPLAYED = [...document.querySelectorAll("[data-replayed]")].map((section) => section.dataset.replayed);

let experiment = await call(base);
let overview = [];
let checkIsChosen = false;
let chosenCell = {}; // the parameters of the cell in the menu
let trialsShown = TRIALS_SHOWN;

const check = () => byId("check").value;
const delta = () => (EVALUATION.includes("delta") ? byId("delta").value : null);
const here = () => ({ check: check(), cell: byId("cell").value, delta: delta() });

const axisOf = (name) => experiment.spec.paired.find((group) => group.includes(name)) ?? [name];

// A sweep figure shows two axes. Any other stays where the chosen cell and the slider put it.
function across(x, y) {
  const query = { check: check(), x };
  const free = [x, y].flatMap(axisOf);
  for (const name of experiment.swept) if (!free.includes(name)) query[name] = chosenCell[name];
  if (x !== "delta" && y !== "delta") query.delta = delta() ?? query.delta;
  return query;
}

// `narrower` is the query to draw when the first covers too many cells.
function figure(name, query, narrower) {
  const holder = byId(`figure-${name}`);
  if (!holder) return () => {};
  const [image, caption] = holder.children;
  const [status, downloads] = caption.children;
  let drawn;
  return coalesced(async () => {
    const path = `${base}/figures/${name}`;
    const width = Math.min(Math.max(holder.clientWidth / 85, 4), 9).toFixed(1);
    let asked = query();
    const url = withQuery(path, { ...asked, width });
    const version = REPLAYED.includes(name) ? url : `${url} ${experiment.trials_done}`;
    if (version === drawn || holder.closest("section").hidden) return;
    holder.ariaBusy = "true";
    try {
      const response = await send(url).catch((error) => {
        if (!narrower || error.field !== "cell") throw error;
        asked = narrower();
        return send(withQuery(path, { ...asked, width }));
      });
      const picture = await response.blob();
      URL.revokeObjectURL(image.src);
      Object.assign(image, { src: URL.createObjectURL(picture), hidden: false });
      status.textContent = "";
      downloads.replaceChildren(...["png", "pdf", "svg"].map((format) =>
        element("a", { href: withQuery(path, { ...asked, format }), download: `${name}.${format}` }, format)));
      drawn = version;
    } catch (error) {
      image.hidden = true;
      status.textContent = error.message;
      downloads.replaceChildren();
      drawn = null;
    }
    holder.ariaBusy = "false";
  });
}

const evaluationOf = (parameters) => Object.fromEntries(EVALUATION.map((name) => [name, parameters[name]]));
const onePoint = () => ({ ...evaluationOf(chosenCell), ...here() });

const drawBound = figure("bound", here, onePoint);
const drawAfterRate = [
  drawBound,
  figure("rates", () => across(byId("x").value, byId("y")?.value), () => across(byId("x").value)),
  figure("heatmap", () => ({ ...across(byId("x").value, byId("y").value), y: byId("y").value })),
  ...REPLAYED.map((name) => figure(name, () => ({ cell: byId("cell").value }))),
  figure("curve", () => ({ check: check(), cell: byId("cell").value }), onePoint),
];

// The sampled figure is quick at any size. The exact rate may need every trial, so it follows.
const showRate = coalesced(async () => {
  const asked = here();
  byId("rate").classList.add("muted");
  const [row] = (await call(withQuery(`${base}/violation-rates`, asked))).items;
  report(null);
  if (!row) throw new Error("There is no such cell.");
  chosenCell = row.parameters;
  const judged = row.trials - row.undefined - row.errors;
  const remarks = [
    `${count(row.violations)} of ${plural(judged, "trial")} violate it${asked.delta ? ` at Δ = ${asked.delta}` : ""}`,
    row.rate !== null && `95% ${row.interval === "clopper-pearson" ? "interval" : "confidence sequence"} ${row.interval_text}`,
    row.undefined && `no value in ${count(row.undefined)}`,
    row.errors && plural(row.errors, "error"),
    row.conditions_met < judged && `${count(row.conditions_met)} meet its conditions`,
    row.vacuous && "vacuous: nothing could violate it here",
  ];
  const entry = overview.find(({ check: id }) => id === row.check);
  const notes = [entry?.note, entry?.remark];
  byId("rate").replaceChildren(
    element("strong", {}, `Rate ${row.rate_text}`),
    ["", ...remarks.filter(Boolean)].join(" · "),
    element("div", { className: "muted" }, row.rate > 0.5 ? notes.join(" ") : ""),
  );
  byId("rate").classList.remove("muted");
  byId("curve-section").hidden = !delta() || byId("experiment").dataset.headline.split(" ").includes(check());
  drawAfterRate.forEach((draw) => draw());
  await showViolating(row, asked);
});

async function showViolating(row, { check: violated, cell }) {
  const query = { violated, cell, ...evaluationOf(row.parameters), page_size: trialsShown };
  const page = row.violations ? await call(withQuery(`${base}/trials`, query)) : { items: [] };
  byId("violating-note").textContent = row.violations
    ? `${count(page.items.length)} of ${count(row.violations)} in this cell. Each file holds A, S, B and the auxiliary matrices.`
    : "None in this cell at this Δ.";
  const file = (index, format) => element("a", {
    href: withQuery(`${base}/replay`, { cell, index, format }), ariaLabel: `Trial ${index} as ${format}`,
  }, `.${format}`);
  replaceUnlessFocused(byId("violating"), page.items.map(({ index }) =>
    element("li", {}, `Trial ${index} `, file(index, "npz"), " ", file(index, "mat"))));
  byId("more-violating").hidden = !page.next_page_token || trialsShown >= 10000;
}

function replaceUnlessFocused(container, children) {
  if (!isActive(experiment) || !container.contains(document.activeElement)) container.replaceChildren(...children);
}

function update() {
  if (!check() || !byId("delta").reportValidity() || !byId("delta").value) return;
  drawBound();
  showRate();
}

function choose(id) {
  if (![...byId("check").options].some((option) => option.value === id)) byId("check").add(new Option(id, id));
  byId("check").value = id;
  checkIsChosen = true;
  update();
  byId("check").focus();
}

function overviewRow(row) {
  const { worst } = row;
  const remarks = [
    row.points > 1 && row.violations && `violated at ${count(row.points_violated)} of ${count(row.points)} settings`,
    row.vacuous && "vacuous",
    row.undefined && `no value in ${plural(row.undefined, "trial")}`,
    row.errors && plural(row.errors, "error"),
    row.note.startsWith("Wrong as printed") && "has a corrected twin",
  ];
  const number = (text) => element("td", { className: "number" }, text);
  return element(
    "tr", {},
    element("td", {}, element("button", { className: "link", title: row.title, onclick: () => choose(row.check) }, row.check)),
    number(worst.rate_text),
    number(worst.interval_text),
    number(`${count(worst.violations)} / ${count(worst.trials - worst.undefined - worst.errors)}`),
    element("td", { className: "unbroken" }, row.violations ? row.worst_text : ""),
    element("td", { className: "muted" }, remarks.filter(Boolean).join("; ")),
  );
}

const refreshResults = coalesced(async () => {
  overview = (await call(`${base}/overview`)).items;
  const violatedFirst = [...overview].sort((a, b) => Math.sign(b.violations) - Math.sign(a.violations));
  replaceUnlessFocused(byId("overview"), violatedFirst.map(overviewRow));
  // Open on a check that tells something: one that fails, but not always.
  const telling = overview.find((row) => row.violations && row.violations < row.trials - row.undefined - row.errors);
  if (!checkIsChosen && telling) byId("check").value = telling.check;
  checkIsChosen ||= Boolean(telling);
  update();
});

let events;
let lastRedraw = 0;
function show(state) {
  const firstTrials = !experiment.trials_done && state.trials_done;
  experiment = state;
  showProgress(byId("progress"), state);
  byId("spec").textContent = JSON.stringify({ ...state.spec, versions: state.versions }, null, 2);
  byId("cancel").hidden = !isActive(state);
  byId("resume").hidden = isActive(state) || (state.status === "completed" && !state.errors);
  if (firstTrials || !isActive(state) || Date.now() - lastRedraw > REDRAW_MILLISECONDS) {
    lastRedraw = Date.now();
    refreshResults();
  }
  if (!isActive(state)) {
    events?.close();
    events = null;
  } else if (!events) {
    events = Object.assign(new EventSource(`${base}/events`), { onmessage: ({ data }) => show(JSON.parse(data)) });
  }
}

const steer = (verb, json = {}) => call(`${base}/${verb}`, { json }).then(show, report);
byId("cancel").onclick = () => steer("cancel");
byId("resume").onclick = () => steer("resume");
byId("extend").onsubmit = (event) => {
  event.preventDefault();
  steer("extend", { trials: byId("trials").valueAsNumber });
};
byId("delete").onclick = () => {
  if (confirm("Delete this experiment, and the trials that no other shares?")) {
    send(base, { method: "DELETE" }).then(() => location.assign("/"), report);
  }
};
byId("own").onsubmit = (event) => {
  event.preventDefault();
  const query = { ...here(), check: byId("inequality").value };
  byId("own-error").textContent = "";
  call(withQuery(`${base}/violation-rates`, query)).then(
    ({ items }) => choose(items[0].check),
    (error) => { byId("own-error").textContent = error.message; },
  );
};
byId("check").onchange = () => choose(check());
byId("cell").onchange = update;
byId("slider").oninput = () => {
  byId("delta").value = byId("slider").value;
  update();
};
byId("delta").onchange = () => {
  byId("slider").value = byId("delta").value;
  update();
};
byId("more-violating").onclick = () => {
  trialsShown = Math.min(4 * trialsShown, 10000);
  showRate();
};
for (const [own, other] of [["x", "y"], ["y", "x"]]) {
  byId(own)?.addEventListener("change", () => {
    const taken = axisOf(byId(own).value);
    if (taken.includes(byId(other)?.value)) byId(other).value = experiment.swept.find((name) => !taken.includes(name));
    update();
  });
}

show(experiment);
