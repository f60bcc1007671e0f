// While a page has [data-poll], fetch it again and replace those of its [data-live] parts that have changed.
addEventListener("DOMContentLoaded", async () => {
  const PAUSE = 2000;
  const parts = (page) => [...page.querySelectorAll("[data-live]")];
  const shown = new Map(parts(document).map((part) => [part.id, part.outerHTML]));

  function replace(old, fresh) {
    const scrolled = [...old.querySelectorAll(".scroll[id]")].map((box) => [box.id, box.scrollLeft]);
    for (const details of old.querySelectorAll("details[id]")) {
      fresh.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
    }
    old.replaceWith(fresh);
    for (const [id, left] of scrolled) fresh.querySelector(`#${id}`)?.scrollTo(left, 0);
  }

  let page = document;
  let took = 0;
  while (page.querySelector("[data-poll]")) {
    // A page that is slow to make is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, Math.max(PAUSE, 5 * took)));
    if (document.hidden || !getSelection().isCollapsed) continue;
    const started = performance.now();
    try {
      const answer = await fetch(location.href);
      if (answer.redirected) return location.reload(); // signed out
      if (answer.ok) page = new DOMParser().parseFromString(await answer.text(), "text/html");
    } catch {
      continue; // the server or the network is away for now
    }
    took = Math.min(performance.now() - started, 6000);
    if (page === document) continue;
    for (const fresh of parts(page)) {
      const old = document.getElementById(fresh.id);
      if (!old || shown.get(fresh.id) === fresh.outerHTML) continue;
      shown.set(fresh.id, fresh.outerHTML);
      replace(old, fresh);
    }
  }
});
