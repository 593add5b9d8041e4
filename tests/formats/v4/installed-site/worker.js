// The service worker: it keeps a copy of the whole site, for when the host does not answer.

const PATIENCE_MS = 3000;
const PREFIX = `gobblers ${registration.scope} `;
const CACHE = PREFIX + location.search; // the page names its release there

async function copySite() {
  const { files } = await (await fetch("site.json", { cache: "no-store" })).json();
  const urls = files.map((name) => (/\.(js|css)$/.test(name) ? name + location.search : name));
  const requests = ["./", "site.json", ...urls].map((url) => new Request(url, { cache: "reload" }));
  await (await caches.open(CACHE)).addAll(requests);
  await skipWaiting();
}

async function dropOlderCopies() {
  const older = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(older.map((name) => caches.delete(name)));
  await clients.claim();
}

// The host comes first, so that a new export shows at once. A net never changes under its name.
async function respond(request) {
  const ignoreSearch = request.mode === "navigate";
  const copy = await caches.match(request, { cacheName: CACHE, ignoreSearch });
  if (!copy) return fetch(request);
  if (request.url.endsWith(".bin")) return copy;
  const fresh = fetch(request).then((got) => (got.status < 400 ? got : copy), () => copy);
  return Promise.race([fresh, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, copy))]);
}

addEventListener("install", (event) => event.waitUntil(copySite()));
addEventListener("activate", (event) => event.waitUntil(dropOlderCopies()));
addEventListener("fetch", (event) => {
  if (event.request.method === "GET") event.respondWith(respond(event.request));
});
