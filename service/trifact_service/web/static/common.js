// Calls to the API, and the few elements that pages build. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en-US");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const isActive = (experiment) => ["queued", "running"].includes(experiment.status);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

// Resolves to the response, or throws an Error with the server's `detail` and `field`.
export async function send(url, { json, headers, ...options } = {}) {
  if (json !== undefined) {
    options = { method: "POST", body: JSON.stringify(json), ...options };
    headers = { "Content-Type": "application/json", ...headers };
  }
  const response = await fetch(url, { headers, ...options }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && location.pathname !== "/login") location.assign("/login");
  const problem = await response.json();
  throw Object.assign(new Error(problem.detail), problem);
}

export const call = async (url, options) => (await send(url, options)).json();

export function report(error) {
  byId("trouble").textContent = error?.message ?? "";
}

// Never runs `task` twice at once. Calls made meanwhile become one more run, with the latest state.
export function coalesced(task) {
  let running = false;
  let again = false;
  return async function run() {
    again = running;
    if (running) return;
    running = true;
    await task().catch(report);
    running = false;
    if (again) run();
  };
}

function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function showProgress(container, experiment) {
  const { status, trials_done: done, trials_total: total, trials_per_second: speed } = experiment;
  const trials = status === "completed" ? plural(done, "trial") : `${count(done)} of ${plural(total, "trial")}`;
  const remarks = [
    `${trials} in ${plural(experiment.cells, "cell")}`,
    experiment.errors && plural(experiment.errors, "error"),
    experiment.waiting && `waiting: ${experiment.waiting}`,
    experiment.message,
    !experiment.waiting && speed &&
      `${count(Number(speed.toPrecision(3)))} a second, ${duration(experiment.seconds_left)} left`,
  ];
  container.replaceChildren(
    element("span", { className: `status ${status}` }, status),
    element("progress", { max: total, value: done, hidden: status === "completed", ariaLabel: "Trials done" }),
    element("span", { className: "muted" }, remarks.filter(Boolean).join(" · ")),
  );
}
