// Buttons that change something ask first.
import { NOT_SENDABLE, isSendable, keepToken, offerToken } from "./token.js";

const PATIENCE = 120000; // A drain has to reach its device.
const CONFIRMATION_TIME = 15000;

const dialog = document.getElementById("confirm");
const form = dialog.querySelector("form");
const part = (id) => document.getElementById(id);
let asked; // The action that the dialog is open for.

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (!button) return;
  asked = { ...button.dataset };
  part("question").textContent = asked.question;
  part("refusal").hidden = true;
  if (part("command")) part("command").textContent = asked.command;
  if (part("reason")) part("reason").hidden = !("asksWhy" in asked);
  if (part("go")) part("go").disabled = false;
  offerToken(form);
  dialog.showModal();
});

part("dismiss").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => form.reset());

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const action = asked;
  part("go").disabled = true;
  part("refusal").hidden = true;
  const { tone, text } = await send(action.action, form.token.value.trim(), form.reason.value);
  const isStillAsked = dialog.open && asked === action;
  if (isStillAsked && tone === "bad") {
    part("refusal").textContent = text;
    part("refusal").hidden = false;
    part("go").disabled = false;
    return;
  }
  if (isStillAsked) dialog.close();
  announce(tone, tone === "good" ? text : `${action.question} ${text}`);
  document.dispatchEvent(new Event("acted"));
});

async function send(address, token, reason) {
  if (!isSendable(token)) {
    offerToken(form, true);
    return { tone: "bad", text: `Not done: ${NOT_SENDABLE}` };
  }
  try {
    const response = await fetch(address, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ reason }),
      signal: AbortSignal.timeout(PATIENCE),
    });
    const answer = await response.json();
    if (response.status === 401) offerToken(form, true);
    if (response.ok) keepToken(token);
    if (response.ok) return { tone: "good", text: `Done: ${answer.message}.` };
    if (answer.status === "failed") return { tone: "bad", text: `Not done: ${answer.error}` };
  } catch {
    // The request may have arrived, and only its reply been lost.
  }
  return { tone: "warn", text: "No reply came, so it may or may not have been done. The page shows which, once it updates." };
}

// Only a confirmation leaves by itself.
function announce(tone, text) {
  const notice = part("outcome").content.firstElementChild.cloneNode(true);
  notice.classList.add(tone);
  notice.querySelector("span").textContent = text;
  notice.querySelector("button").addEventListener("click", () => notice.remove());
  part("outcomes").append(notice);
  if (tone === "good") setTimeout(() => notice.remove(), CONFIRMATION_TIME);
}
