// What every page shares: calls to the server, links in formulas, and signing out.

export const byId = (id) => document.getElementById(id);
export const root = new URL("..", import.meta.url); // wherever a proxy has put the server

const SILENT = "The server does not answer.";

// Resolves to the response, or throws an Error with the server's `detail`, `field` and `status`.
// A page that explains a refusal counts as an answer.
export async function send(url, { json, headers, ...options } = {}) {
  if (json !== undefined) {
    options = { method: "POST", body: JSON.stringify(json), ...options };
    headers = { "Content-Type": "application/json", ...headers };
  }
  const response = await fetch(url, { headers: { "Trifact-Page": "1", ...headers }, ...options }).catch(() => {
    throw new Error(SILENT);
  });
  const isPage = headers?.Accept === "text/html" && response.headers.get("Content-Type")?.includes("html");
  if (response.ok || (isPage && response.status < 500)) return response;
  if (response.status === 401 && !byId("login")) {
    const next = location.href.slice(root.href.length);
    location.assign(new URL(`login?${new URLSearchParams({ next })}`, root));
  }
  const problem = await response.json().catch(() => ({ detail: SILENT })); // a proxy's own page
  throw Object.assign(new Error(problem.detail), problem);
}

export function report(error) {
  byId("trouble").textContent = error?.message ?? "";
}

document.addEventListener("click", ({ target }) => {
  const symbol = target.closest("[data-href]");
  if (symbol) location.assign(symbol.dataset.href);
});

byId("sign-out")?.addEventListener("click", () => {
  send(new URL("logout", root), { method: "POST" }).then(() => location.assign(new URL("login", root)), report);
});
