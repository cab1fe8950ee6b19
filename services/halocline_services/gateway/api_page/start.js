// Behind a proxy, the API lies under the same sub-path as this page.
const servers = [{ url: new URL(".", location.href).href.replace(/\/$/, "") }];
fetch("openapi.json")
  .then((answer) => answer.json())
  .then((spec) => globalThis.SwaggerUIBundle({ spec: { ...spec, servers }, dom_id: "#api", validatorUrl: null }));
