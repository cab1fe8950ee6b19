/** Asks for a token. The gateway answers with a cookie, so the token is kept nowhere in the page. */

import { request } from "../data/live.js";
import { fill, h } from "../dom.js";

/** @returns {Promise<import("../data/api.js").Session>} */
export function logIn() {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const problem = h("p", { className: "problem", role: "alert" });
  const form = h(
    "form",
    "login",
    h("h1", {}, "Halocline"),
    h(
      "p",
      "hint",
      "Nothing is shown or sounded here until you log in. A viewer's token reads; an operator's also commands.",
    ),
    h("label", {}, "Access token", token),
    h("button", "primary", "Log in"),
    problem,
  );
  fill(document.body, form);
  token.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      request("POST", "/api/session", { token: token.value.trim() }).then(resolve, (error) =>
        fill(problem, `Login refused: ${error.message}`),
      );
    };
  });
}
