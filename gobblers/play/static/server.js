// Requests to the server, which owns the rules. The static site has its own file of this name.

import { NoAnswer, Refusal, fetched } from "./fetching.js";

// Posts `body` as the game that this tab shows. Without a body, it gets.
export async function call(route, body, game) {
  const headers = game ? { "Accept-Language": game.language } : {};
  const post = body && {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json" },
    body: JSON.stringify({ game: game.game, revision: game.revision, ...body }),
  };
  const read = async (response) => [response, await response.json()];
  const [{ ok, status }, answer] = await fetched(`api/${route}`, post ?? { headers }, read);
  if (!ok) throw answer?.error ? new Refusal(answer.error, status) : new NoAnswer(route);
  return answer;
}
