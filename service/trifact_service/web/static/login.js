import { byId, report, send } from "./common.js";

byId("login").onsubmit = (event) => {
  event.preventDefault();
  const headers = { Authorization: `Bearer ${byId("token").value.trim()}` };
  send("/login", { method: "POST", headers }).then(
    () => location.assign("/"),
    (error) => report(error.status === 401 ? new Error("That is not the server's token.") : error),
  );
};
