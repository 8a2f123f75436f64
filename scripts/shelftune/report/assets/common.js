// What the review page and the page of `shelftune serve` both use.

const NO_ANSWER = "The server is not answering. Check that it is still running.";

const $ = (selector, within = document) => within.querySelector(selector);
const make = (tag, fields) => Object.assign(document.createElement(tag), fields);
const fromTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const tell = (element, text) => Object.assign(element, { textContent: text, hidden: !text });

const serverError = ({ message, code }) => Object.assign(new Error(message), { code });
let askingForKey = null;

// Resolves to whether a key was entered. Requests that are refused together share one dialog.
function askForKey(again) {
  return (askingForKey ??= new Promise((resolve) => {
    const field = make("input", { type: "password", required: true, autocomplete: "off" });
    const label = make("label", { textContent: `${again ? "That is not the key. " : ""}Enter the server's SHELFTUNE_API_KEY.` });
    const [dialog, form] = [make("dialog", { id: "key" }), make("form", { method: "dialog" })];
    label.append(field);
    form.append(label, make("button", { className: "primary", value: "entered", textContent: "Continue" }));
    dialog.append(form);
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("key", field.value.replace(/[^!-~]/g, ""));
      askingForKey = null;
      dialog.remove();
      resolve(Boolean(dialog.returnValue));
    };
    document.body.append(dialog);
    dialog.showModal();
  }));
}

// A GET, or a POST of `body`. If the server wants a key, the user is asked and the tab keeps it.
async function request(url, body, signal) {
  const key = sessionStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const options = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(url, options).catch(() => Promise.reject(serverError({ message: NO_ANSWER, code: "no_answer" })));
  if (response.ok) return response;
  if (response.status === 401 && (await askForKey(Boolean(key)))) return request(url, body, signal);
  const reply = await response.json().catch(() => null);
  throw serverError(reply?.error ?? { message: `The server answered with status ${response.status}.` });
}

const json = async (url, body) => (await request(url, body)).json();
