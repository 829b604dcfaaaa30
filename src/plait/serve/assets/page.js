// Asks the server about the sentence as it is typed. Whatever comes from the user or the model enters the page as
// a text node, and never as markup.

const RANKED_INTENTS = 5;
const GOLDEN_ANGLE = 137.5;

const find = (selector) => document.querySelector(selector);

let models = [];
let token = "";
let lastAsked = 0;
let lastShown = 0;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Right-to-left text in it cannot reorder what stands beside it.
const isolated = (text, className = "") => element("bdi", className, text);

// A screen reader announces each write to a live region, even of the same words.
function announce(selector, words) {
  if (find(selector).textContent !== words) find(selector).textContent = words;
}

function percent(confidence) {
  if (confidence < 0.001) return "<0.1%";
  return confidence > 0.999 ? ">99.9%" : `${(100 * confidence).toFixed(1)}%`;
}

function tinted(node, label, model) {
  node.classList.add("tinted");
  node.style.setProperty("--hue", (250 + GOLDEN_ANGLE * (model.labels.indexOf(label) % 360)).toFixed());
  return node;
}

// The sentence

function mark(words, caption, label, model) {
  const parts = [element("span", "words", words), isolated(caption, "label")];
  return tinted(element("mark", "", ...parts), label, model);
}

function markedSpans(text, spans, model) {
  // Offsets count code points, and a string's own indices count UTF-16 units.
  const characters = Array.from(text);
  const between = (start, end) => characters.slice(start, end).join("");
  const parts = [];
  let place = 0;
  for (const { start, end, label, role } of spans) {
    if (start < place) continue;
    const caption = role ? `${label} · ${role}` : label;
    parts.push(between(place, start), mark(between(start, end), caption, label, model));
    place = end;
  }
  return [...parts, between(place)];
}

const markedTokens = ({ tokens, tags }, model) =>
  tokens.flatMap((words, place) => [mark(words, tags[place], tags[place], model), " "]);

// The spans and the intents

function qualifier(span, key) {
  if (!span[key]) return [];
  return [isolated(span[key]), " ", element("small", "", percent(span[`${key}_confidence`]))];
}

function showSpans(spans, model) {
  const columns = Object.entries({
    Label: (span) => [tinted(isolated(span.label, "chip"), span.label, model)],
    Text: (span) => [isolated(span.text)],
    Value: (span) => [isolated(span.value, span.value === span.text ? "as-typed" : "canonical")],
    ...(spans.some((span) => span.role) && { Role: (span) => qualifier(span, "role") }),
    ...(spans.some((span) => span.group) && { Group: (span) => qualifier(span, "group") }),
    Confidence: (span) => [percent(span.confidence)],
  });
  const cell = (span, [title, contents]) => {
    const made = element("td", "", ...contents(span));
    made.dataset.title = title;
    return made;
  };
  const row = (span) => element("tr", "", ...columns.map((column) => cell(span, column)));
  find("#spans thead").replaceChildren(element("tr", "", ...columns.map(([title]) => element("th", "", title))));
  find("#spans tbody").replaceChildren(...spans.map(row));
  find("#spans .scroller").hidden = spans.length === 0;
  find("#spans .note").hidden = spans.length > 0;
}

function showIntents({ intent, intents }) {
  const items = intents.map(({ label, confidence }) => {
    const bar = element("span", "bar");
    bar.style.setProperty("--share", `${100 * confidence}%`);
    const share = element("span", "share", percent(confidence));
    return element("li", label === intent ? "chosen" : "", isolated(label), share, bar);
  });
  find("#intents ol").replaceChildren(...items);
  find("#intents .note").hidden = intent !== null;
  find("#intents").hidden = intents.length === 0;
}

// The whole answer

function curlLine(request) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const header = token ? ' -H "Authorization: Bearer $PLAIT_TOKEN"' : "";
  return `curl ${quoted(new URL("v1/predict", location).href)}${header} -d ${quoted(JSON.stringify(request))}`;
}

function summary({ intent, spans }) {
  const parts = spans.map(({ label, value }) => `${label}: ${value}`);
  return (intent === null ? parts : [`Intent: ${intent}`, ...parts]).join(". ");
}

function showAnswer(request, reply, model, milliseconds) {
  // Such as parts of speech.
  const hasPlainTags = reply.spans.length === 0 && reply.tags.some((tag) => tag !== "O");
  const parts = hasPlainTags ? markedTokens(reply, model) : markedSpans(request.text, reply.spans, model);
  find("#sentence").replaceChildren(...parts);
  find("#sentence").hidden = model.labels.length === 0;
  find("#spans").hidden = model.labels.length === 0 || hasPlainTags;
  showSpans(reply.spans, model);
  showIntents(reply);
  find("#curl").textContent = curlLine(request);
  find("#json").textContent = JSON.stringify(reply, null, 2);
  showOnly("answer", { said: summary(reply), roundTrip: `${Math.ceil(milliseconds)} ms round trip` });
}

function showKnown(model) {
  const labels = model.labels.map((label) => tinted(isolated(label, "chip"), label, model));
  const intents = model.intents.map((intent) => isolated(intent, "chip"));
  for (const [section, chips] of [["#known-labels", labels], ["#known-intents", intents]]) {
    find(`${section} ul`).replaceChildren(...chips.map((chip) => element("li", "", chip)));
    find(section).hidden = chips.length === 0;
  }
  showOnly("known");
}

function showOnly(part, { problem = "", said = "", roundTrip = "" } = {}) {
  for (const id of ["known", "answer", "sign-in"]) find(`#${id}`).hidden = id !== part;
  find("#round-trip").textContent = roundTrip;
  announce("#problem", problem);
  announce("#summary", said);
}

function showFailure({ status, message }) {
  if (status !== 401) return showOnly("", { problem: message });
  showOnly("sign-in", { problem: token ? "The server did not accept that token." : "" });
  find("#token").focus();
}

function showModels() {
  const chosen = find("#model").value;
  const option = ({ name }) => new Option(name, name, false, name === chosen);
  find("#model").replaceChildren(...models.map(option));
  find("#model-name").textContent = models[0].name;
  find("#model-choice").hidden = models.length === 1;
  find("#only-model").hidden = models.length > 1;
}

// The server

async function call(route, request) {
  // A header holds bytes.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${bytes}` }) };
  const options = request ? { method: "POST", headers, body: JSON.stringify(request) } : { headers };
  const response = await fetch(route, options).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const cause = reply?.message ?? `status ${response.status}`;
  throw Object.assign(new Error(`The server could not answer: ${cause}`), { status: response.status });
}

async function update({ reloadsModels = false } = {}) {
  const turn = ++lastAsked;
  let show;
  try {
    if (reloadsModels || models.length === 0) {
      const listed = (await call("v1/models")).models;
      const differs = JSON.stringify(listed) !== JSON.stringify(models);
      models = listed;
      if (differs) showModels();
    }
    const model = models[find("#model").selectedIndex];
    const text = find("#text").value;
    const request = { text, ...(models.length > 1 && { model: model.name }), top: RANKED_INTENTS };
    const start = performance.now();
    const reply = text.trim() && (await call("v1/predict", request));
    const milliseconds = performance.now() - start;
    show = () => (reply ? showAnswer(request, reply, model, milliseconds) : showKnown(model));
  } catch (failure) {
    show = () => showFailure(failure);
  }
  // Replies may arrive in any order.
  if (turn < lastShown) return;
  lastShown = turn;
  show();
}

find("#text").addEventListener("input", () => update());
find("#model").addEventListener("change", () => update());
find("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token = find("#token").value.trim();
  find("#text").focus();
  update({ reloadsModels: true });
});
// Whoever comes back from training in a terminal sees the new model's answer.
window.addEventListener("focus", () => update({ reloadsModels: true }));
update();
