import assert from "node:assert/strict";
import { test } from "node:test";
import { returnAddress } from "./returnAddress.ts";

const HTTP = "http://lab.test:8080";
const HTTPS = "https://lab.test";
const read = (origin: string, asked: string, hash = "") =>
  returnAddress(new URL(`${origin}/?return=${encodeURIComponent(asked)}${hash}`));

test("a path is decoded once, and keeps its query", () => {
  assert.equal(read(HTTP, "/a%2Fb;c?d=e%26f+g&h"), `${HTTP}/a%2Fb;c?d=e%26f+g&h`);
});

test("any port of the same host name is allowed, and so is a step up to https", () => {
  for (const asked of ["http://lab.test:8888/x", "http://lab.test/", "https://lab.test:8443/"])
    assert.equal(read(HTTP, asked), asked);
  assert.equal(read("http://[::1]:8080", "http://[::1]:8888/"), "http://[::1]:8888/");
});

test("https never steps down to http", () => {
  assert.equal(read(HTTPS, "http://lab.test/"), null);
  assert.equal(read(HTTPS, "https://lab.test:8443/"), "https://lab.test:8443/");
});

test("the page's fragment is kept, or else the address's own", () => {
  assert.equal(read(HTTP, "/x#old", "#cell-2"), `${HTTP}/x#cell-2`);
  assert.equal(read(HTTP, "/x#old"), `${HTTP}/x#old`);
});

test("every other address is ignored", () => {
  for (const asked of [
    "",
    "http://other.test/",
    "//other.test",
    "/\\other.test",
    "/\t/other.test",
    "https:other.test",
    "http://lab.test.other.test/",
    "http://app.lab.test/",
    "http://lab.test:8888@other.test/",
    "http://name@lab.test/",
    "http://:secret@lab.test/",
    "javascript://lab.test/%0Aalert(1)",
    "blob:http://lab.test/1",
    "ftp://lab.test/",
    "http://lab.test:99999/",
  ])
    assert.equal(read(HTTP, asked), null, asked);
});
