// What the review page and the page of `shelftune serve` both use.

const NO_ANSWER = "The server is not answering. Check that it is still running.";

const $ = (selector, within = document) => within.querySelector(selector);
const make = (tag, fields) => Object.assign(document.createElement(tag), fields);
const fromTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const tell = (element, text) => Object.assign(element, { textContent: text, hidden: !text });

// A GET, or a POST of `body`. If the server wants a key, the user is asked and the tab keeps it.
async function request(url, body, signal) {
  const key = sessionStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const options = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(url, options).catch(() => Promise.reject(new Error(NO_ANSWER)));
  if (response.ok) return response;
  const entered = response.status === 401 && prompt(`${key ? "That is not the key. " : ""}Enter the server's SHELFTUNE_API_KEY.`);
  if (entered) {
    sessionStorage.setItem("key", entered.replace(/[^!-~]/g, ""));
    return request(url, body, signal);
  }
  const reply = await response.json().catch(() => null);
  throw new Error(reply?.error?.message ?? `The server answered with status ${response.status}.`);
}

const json = async (url, body) => (await request(url, body)).json();
