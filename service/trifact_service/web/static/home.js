import { byId, call, coalesced, element, isActive, report, showProgress } from "./common.js";

const cards = new Map();
let pageSize = 50;
let timer;

function newCard({ id, name, kind, created_at }) {
  const created = new Date(created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return element(
    "li", {},
    element("a", { href: `/experiments/${id}` }, name || `Experiment ${id}`),
    element("span", { className: "muted" }, ` · ${kind} · ${created}`),
    element("div", { className: "progress" }),
  );
}

const refresh = coalesced(async () => {
  clearTimeout(timer);
  timer = setTimeout(refresh, 3000);
  const page = await call(`/v1/experiments?page_size=${pageSize}`);
  report(null);
  const shown = page.items.map((experiment) => {
    if (!cards.has(experiment.id)) cards.set(experiment.id, newCard(experiment));
    showProgress(cards.get(experiment.id).lastChild, experiment);
    return cards.get(experiment.id);
  });
  // Cards stay in place where they can, so that keyboard focus survives a refresh.
  const list = byId("experiments");
  if (shown.length !== list.children.length || shown.some((card, at) => card !== list.children[at])) {
    list.replaceChildren(...shown);
  }
  byId("empty").hidden = shown.length > 0;
  byId("more").hidden = !page.next_page_token;
  if (page.items.some(isActive)) {
    clearTimeout(timer);
    timer = setTimeout(refresh, 700);
  }
});

byId("more").onclick = () => {
  pageSize = Math.min(4 * pageSize, 10000);
  refresh();
};
refresh();
