// For a page of 100,000 stacks. Prints how long it takes, which is not judged.
const assert = require("node:assert/strict");
const { withPage } = require("./browser.js");

withPage(async (page) => {
  assert.equal(await page.value("data.stacks.length / 3"), 100000);
  assert.equal(await page.value("flame.root.total"), 100000);
  assert.ok(await page.value("flame.boxes.length") < 10000);
  const load = await page.value("performance.getEntriesByType('navigation')[0].domComplete");
  const zoom = await page.value(`{
    const start = performance.now();
    flame.zoomTo(flame.root.children[0]);
    performance.now() - start;
  }`);
  console.log(`loaded in ${Math.round(load)} ms, and zoomed in ${Math.round(zoom)} ms`);
});
