// Starts Swagger UI. FastAPI's own page would load it from another site.

/** @type {(settings: object) => void} */
const start = Reflect.get(globalThis, "SwaggerUIBundle");

// The routes are given relative to this page, for a proxy that serves them under a path of its own.
const spec = await (await fetch("openapi.json")).json();
spec.servers = [{ url: new URL(".", location.href).href.replace(/\/$/, "") }];

start({
  spec,
  dom_id: "#reference",
  tryItOutEnabled: true,
  displayRequestDuration: true,
  validatorUrl: null,
});

export {};
