import { byId, report, root, send } from "./common.js";

// Joined as text, so that a link cannot lead on to another site.
const next = root.href + (new URLSearchParams(location.search).get("next") ?? "") + location.hash;

byId("login").onsubmit = (event) => {
  event.preventDefault();
  const headers = { Authorization: `Bearer ${byId("token").value.trim()}` };
  send("login", { method: "POST", headers }).then(
    () => location.replace(next),
    (error) => report(error.status === 401 ? new Error("That is not the server's token.") : error),
  );
};
