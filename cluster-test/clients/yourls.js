import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { promisify } from "node:util";
import { first, key, second, visit } from "./cluster.js";

const Yourls = createRequire(import.meta.url)("node-yourls");

/**
 * Returns a function that calls the client's methods by name.
 * @param {string} url
 * @param {string} signature
 * @returns {(method: string, ...args: string[]) => Promise<any>}
 */
function connect(url, signature) {
  const { hostname, port } = new URL(url);
  const client = new Yourls(`http://${hostname}`, signature);
  // The client has no way to name a port.
  const address = client._generateNiceUrl.bind(client);
  client._generateNiceUrl = (/** @type {object} */ query) => ({ ...address(query), port });
  return (method, ...args) => promisify(client[method]).call(client, ...args);
}

const writer = connect(first, key);
const reader = connect(second, key);
const target = "https://example.com/yourls?a=1&b=%20;c#d";

test("a link is shortened, expanded and counted", async () => {
  const before = (await reader("dbstats"))["db-stats"].total_links;
  const created = await writer("shorten", target, "Café & co");
  assert.equal(created.status, "success");
  assert.equal(created.shorturl, `${first}/${created.url.keyword}`);
  assert.equal((await reader("expand", created.shorturl)).longurl, target);
  const { link } = await reader("urlstats", created.url.keyword);
  assert.deepEqual([link.title, link.clicks], ["Café & co", 0]);
  assert.equal((await reader("dbstats"))["db-stats"].total_links, before + 1);
  assert.equal(await visit(created.url.keyword), target);
});

test("a keyword is given out once", async () => {
  assert.equal((await writer("vanity", target, "vain")).url.keyword, "vain");
  const again = await reader("vanity", target, "vain");
  assert.deepEqual([again.status, again.code, again.statusCode], ["fail", "error:keyword", "400"]);
});

test("refusals are JSON that the client can read", async () => {
  assert.equal((await reader("expand", "unknown")).errorCode, "404");
  assert.equal((await connect(first, "wrong")("dbstats")).message, "Please log in");
});
