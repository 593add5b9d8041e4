// The service worker of one release. It copies all of that release's files, and then serves only
// that copy, so that it never waits for the host and never mixes two releases. A new release brings
// a new worker, which takes over once its own copy is whole.
//
// An export puts `RELEASE` above this: its `name`, the HTML of its `page`, and the digests of its
// `files`.

const PREFIX = `gobblers ${registration.scope} `;
const CACHE = PREFIX + RELEASE.name;

// The name of the site's file at an address, which is empty for the folder itself.
function nameAt(address) {
  const { origin, pathname } = new URL(address);
  return (origin + pathname).replace(registration.scope, "");
}

const isThePage = (address) => ["", "index.html", "index"].includes(nameAt(address));

// If one file is missing or is not the release's, none is kept, and the earlier worker goes on.
async function copyRelease() {
  const requests = Object.entries(RELEASE.files).map(
    ([name, integrity]) => new Request(name, { integrity, cache: "no-cache" }));
  await (await caches.open(CACHE)).addAll(requests);
  await skipWaiting();
}

// Drops the older copies. Open pages of those are loaded again, and go on from their saved run.
async function takeOver() {
  const older = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(older.map((name) => caches.delete(name)));
  await clients.claim();
  if (!older.length) return;
  for (const page of await clients.matchAll({ type: "window" })) {
    // Without a fragment, which would only scroll. It is not awaited, since it waits for this.
    if (isThePage(page.url)) page.navigate(page.url.split("#")[0]).catch(() => {});
  }
}

async function fromTheCopy(request) {
  return (await caches.match(request.url, { cacheName: CACHE, ignoreVary: true })) ?? fetch(request);
}

addEventListener("install", (event) => event.waitUntil(copyRelease()));
addEventListener("activate", (event) => event.waitUntil(takeOver()));
addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.mode === "navigate" && isThePage(request.url)) {
    const headers = { "Content-Type": "text/html; charset=utf-8" };
    event.respondWith(new Response(RELEASE.page, { headers }));
  } else if (Object.hasOwn(RELEASE.files, nameAt(request.url))) {
    event.respondWith(fromTheCopy(request));
  }
});
