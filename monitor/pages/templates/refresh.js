// Keeps the page current without losing the reader's place. Without scripts, the browser reloads it.
async function refresh() {
  try {
    const reply = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(20000) });
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const { id, open } of document.querySelectorAll("details")) {
      fresh.getElementById(id)?.toggleAttribute("open", open);
    }
    const reading = !getSelection().isCollapsed || document.querySelector(":focus-visible");
    if (!reading || fresh.body.className !== document.body.className || fresh.title !== document.title) {
      document.title = fresh.title;
      document.body.replaceWith(fresh.body);
    }
  } catch {
    document.title = "No answer · gapwatch";
    document.body.className = "impaired unanswered";
  }
  setTimeout(refresh, every);
}
const every = 1000 * document.documentElement.dataset.refresh;
setTimeout(refresh, every);
