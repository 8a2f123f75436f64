// Requests to the server. When it wants a key, the person is asked and the request is sent again.

const lock = document.querySelector("#lock");

function askForKey(wasWrong) {
  const field = lock.querySelector("#key");
  lock.querySelector("#wrong-key").hidden = !wasWrong;
  lock.returnValue = field.value = "";
  lock.showModal();
  return new Promise((resolve) => {
    lock.addEventListener("close", () => resolve(lock.returnValue && field.value.trim()), { once: true });
  });
}

async function request(url, options = {}) {
  const key = sessionStorage.getItem("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error("The server did not answer. Check that `shelftune serve` is still running.");
  });
  if (response.ok) return response;
  const entered = response.status === 401 && await askForKey(Boolean(key));
  if (entered) {
    sessionStorage.setItem("key", entered);
    return request(url, options);
  }
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The server answered with status ${response.status}.`);
}

export async function get(url) {
  return (await request(url)).json();
}

// Yields the chunks of a chat completion, and throws if it does not come to its end.
export async function* completion(asked, signal) {
  const body = JSON.stringify({ ...asked, stream: true, list_sources: false });
  const response = await request("v1/chat/completions", { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The connection was lost before the answer ended. Ask again.");
    const events = (pending + value).split("\n\n");
    pending = events.pop();
    for (const event of events) {
      const data = event.slice("data: ".length);
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}
