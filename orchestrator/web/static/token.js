// On a service each person has a token, which the tab keeps. A dashboard's is shared, and never kept.
const KEY = "token";
const keeps = "keepsToken" in document.body.dataset;

export function keepToken(token) {
  if (keeps) sessionStorage.setItem(KEY, token);
}

// Fills a form's token in and hides it, or with `isRefused` forgets it and asks again.
export function offerToken(form, isRefused = false) {
  if (!form.token) return;
  if (isRefused) sessionStorage.removeItem(KEY);
  const kept = keeps && sessionStorage.getItem(KEY);
  if (kept) form.token.value = kept;
  form.token.closest("label").hidden = Boolean(kept);
}

// A browser refuses to put some other characters in a header.
export const isSendable = (token) => /^[!-~]+$/.test(token);
export const NOT_SENDABLE = "a token has only ASCII characters, and no spaces. Check the keyboard's layout.";

document.addEventListener("submit", ({ target }) => {
  if (target.id === "sign-in") keepToken(target.token.value.trim());
  if (target.matches(".signed-in")) sessionStorage.removeItem(KEY);
});
