// Keeps the page on the host's release: it installs the offline copy, and notices a newer release.

import { PATIENCE_MS, site } from "./site.js";

const FOLDER = new URL("./", location.href).href;
const RELOADED_FOR = "gobblers:reloaded-for"; // in the tab's storage

const fromTheHost = (url) =>
  fetch(url, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });

// The worker of this very folder. One above it belongs to another site.
async function ownWorker() {
  const registration = await navigator.serviceWorker?.getRegistration().catch(() => null);
  return registration?.scope === FOLDER ? registration : null;
}

// Keeps a static site for offline play. Under Python, it drops what one left at this address.
export async function keepOffline() {
  if (site.python) await (await ownWorker())?.unregister();
  else await navigator.serviceWorker?.register("worker.js");
}

// Only once for a release, since a host's cache may go on serving the older page for a while.
function reloadFor(release) {
  if (sessionStorage.getItem(RELOADED_FOR) === `${site?.release} ${release}`) return;
  sessionStorage.setItem(RELOADED_FOR, `${site?.release} ${release}`);
  location.reload();
}

// Whether something else lives at this address now, which the offline copy must not hide.
async function isAnotherSite() {
  const page = await fromTheHost(FOLDER);
  return page.ok && !(await page.text()).includes("Gobblers");
}

async function follow() {
  const hosts = await (await fromTheHost("site.json")).json().catch(() => null);
  if (hosts?.release && hosts.release === site?.release) return;
  const worker = await ownWorker();
  if (!hosts?.release && !(worker && (await isAnotherSite()))) return;
  if (worker && hosts?.release && !hosts.python) {
    await worker.update(); // the new worker loads the page again when its copy is whole
  } else {
    await worker?.unregister();
    reloadFor(hosts?.release);
  }
}

// Moves on if the site was exported again, or if a server was started with other options. If the
// host does not answer, this release goes on.
export const followTheHost = () => follow().catch(() => {});
