// Sends a model to the queue: its files by their hashes, and then those that the service lacks.
import { NOT_SENDABLE, isSendable, keepToken, offerToken } from "./token.js";

// A browser hashes a file only in one piece, so the service hashes the larger ones as they arrive.
const LARGEST_HASHED = 256 * 2 ** 20;
const NO_REPLY = "No reply came. Submit again: that cannot make a second job.";

const form = document.getElementById("submit");
const part = (id) => document.getElementById(id);
const uploaded = new WeakMap();
let key; // The same for each try of one form, so that a lost reply makes no second job.

class Refusal extends Error {}

function showChoice() {
  const names = [...form.model.files].map((file) => file.name);
  if (names.length) part("chosen").textContent = names.join(", ");
}

function post(address, body, type, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(); // Unlike fetch, it reports an upload's progress.
    request.open("POST", address);
    request.responseType = "json";
    request.setRequestHeader("Authorization", `Bearer ${form.token.value.trim()}`);
    request.setRequestHeader("Content-Type", type);
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onloadend = () => {
      if (request.status === 401) offerToken(form, true);
      if (request.response?.error) reject(new Refusal(request.response.error));
      else if (request.response && request.status < 300) resolve(request.response);
      else reject(new Error(NO_REPLY));
    };
    request.send(body);
  });
}

async function upload(file) {
  part("sending").max = file.size || 1;
  const show = (bytes) => (part("sending").value = bytes);
  uploaded.set(file, await post("/api/uploads", file, "application/octet-stream", show));
}

async function describe(file) {
  if (!uploaded.has(file) && (file.size > LARGEST_HASHED || !crypto.subtle)) await upload(file);
  if (uploaded.has(file)) return uploaded.get(file);
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return { sha256: [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join(""), size: file.size };
}

function chosenWork(files) {
  const models = files.length === 1 ? files : files.filter((file) => /\.(onnx|tflite|lite)$/i.test(file.name));
  const on = new FormData(form).getAll("pool");
  if (models.some((file) => /\.ya?ml$/i.test(file.name))) throw new Refusal("hand a job's file in with `orchestrate submit`, which sends what it names.");
  if (models.length !== 1) throw new Refusal("choose one ONNX or TFLite file, and its data files if it has any.");
  if (!on.length) throw new Refusal("tick at least one pool.");
  if (files.reduce((sum, file) => sum + file.size, 0) > form.dataset.largest) throw new Refusal("that is over the limit on uploads.");
  if (!isSendable(form.token.value.trim())) {
    offerToken(form, true);
    throw new Refusal(NOT_SENDABLE);
  }
  return {
    kind: "run",
    file: models[0].name,
    on,
    // A comma separates sizes, and also one NAME=SIZE from the next.
    dimensions: form.dimensions.value.replace(/\s*=\s*/g, "=").split(/[\s,;]+(?=[^\s,;=]+=)/).filter((each) => each.trim()),
    trials: form.trials.value === "" ? null : Number(form.trials.value),
    time: form.time.value.trim() || null,
  };
}

async function submit() {
  const files = [...form.model.files];
  key ??= String(crypto.getRandomValues(new Uint32Array(4)));
  const request = { work: chosenWork(files), files: {}, key };
  for (const file of files) request.files[file.name] = await describe(file);
  const send = () => post("/api/submissions", JSON.stringify(request), "application/json");
  let answer = await send();
  if (answer.missing) {
    for (const file of files) if (answer.missing.includes(request.files[file.name].sha256)) await upload(file);
    answer = await send();
  }
  if (!answer.submission) throw new Refusal("a file changed while it was being sent. Choose it again.");
  keepToken(form.token.value.trim());
  key = undefined;
  location.assign(`/queue/${answer.submission.id}`);
}

if (form) {
  offerToken(form);
  form.addEventListener("change", () => ((key = undefined), showChoice()));
  addEventListener("pageshow", showChoice);
  // Anywhere on the page, since a near miss would make the browser open the file.
  document.addEventListener("dragover", (event) => (event.preventDefault(), part("drop").classList.add("over")));
  document.addEventListener("dragleave", () => part("drop").classList.remove("over"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    part("drop").classList.remove("over");
    if (event.dataTransfer.files.length) form.model.files = event.dataTransfer.files;
    form.dispatchEvent(new Event("change"));
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const failure = part("not-submitted");
    [form.go.disabled, failure.hidden, part("sending").hidden] = [true, true, false];
    part("sending").removeAttribute("value");
    try {
      await submit();
    } catch (error) {
      const isUnreadable = error instanceof DOMException;
      failure.textContent = isUnreadable ? "Not submitted: a file cannot be read. Choose it again."
        : error instanceof Refusal ? `Not submitted: ${error.message}` : error.message;
      failure.hidden = false;
    }
    [form.go.disabled, part("sending").hidden] = [false, true];
  });
}
