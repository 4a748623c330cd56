// Shows openapi.json. FastAPI's own page would load Swagger UI from another site.
import { element } from "./element.js";

const spec = await (await fetch("openapi.json")).json();

const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? element("code", part) : part));

const resolve = (schema) => spec.components.schemas[schema?.$ref?.split("/").pop()];

function values(schema) {
  if (schema.$ref) return values(resolve(schema));
  if (schema.anyOf) return values(schema.anyOf[0]);
  if (schema.enum) return schema.enum.join(", ");
  return "minimum" in schema ? `${schema.minimum} to ${schema.maximum}` : (schema.type ?? "");
}

function table(titles, rows) {
  if (!rows.length) return "";
  const line = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, ...prose(cell))));
  return element("table", line("th", titles), ...rows.map((cells) => line("td", cells)));
}

function fields(reply) {
  const schema = reply.content?.["application/json"]?.schema;
  return Object.entries(resolve(schema?.items ?? schema)?.properties ?? {});
}

function section(path, method, { description, parameters = [], requestBody, responses }) {
  const named = ([name, about]) => [`\`${name}\``, about.description];
  const option = ({ name, schema, description }) =>
    [`\`${name}\``, values(schema), String(schema.default ?? ""), description];
  const reply = ([status, { content = {}, description }]) =>
    [status, Object.keys(content).join(", "), description];
  return element(
    "section",
    element("h2", `${method.toUpperCase()} ${path}`),
    element("p", ...prose(description)),
    element("p", ...prose(requestBody?.description)),
    table(["Option", "Values", "Default", "Meaning"], parameters.map(option)),
    table(["Status", "Type", "Meaning"], Object.entries(responses).map(reply)),
    table(["Reply header", "Meaning"], Object.entries(responses[200].headers ?? {}).map(named)),
    table(["Reply field", "Meaning"], fields(responses[200]).map(named)),
  );
}

document.getElementById("reference").append(
  element("p", ...prose(spec.info.description)),
  ...Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => section(path, method, operation))),
);
