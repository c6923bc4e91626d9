// For the session that report_exports.bats makes: 125 samples, 25 of them in "</script><b>".
const assert = require("node:assert/strict");
const { withPage } = require("./browser.js");

withPage(async (page) => {
  const text = (id) => page.value(`document.getElementById("${id}").textContent`);
  const rows = (id) => page.value(
    `[...document.querySelectorAll("#${id} tbody tr")].map((row) => [...row.cells].map((cell) => cell.textContent).join(" "))`);

  assert.deepEqual(await rows("symbols"), ["60 48.00% 64.00% app leaf", "25 20.00% 20.00% libodd.so </script><b>",
                                           "25 20.00% 20.00% libmix.so mix", "15 12.00% 60.00% app main"]);
  assert.equal(await page.value("document.querySelectorAll('b').length"), 0);
  assert.match((await rows("domains"))[0], /^0 host TIMER 125 /);
  assert.equal(await page.value("document.querySelector('#timelines path').getAttribute('d')"), "M0 1v-1h1V1zM1 1v-0.25h1V1z");

  // The widest process is the first box of the third row.
  const { x, y } = await page.value("document.getElementById('flame').getBoundingClientRect().toJSON()");
  await page.click(x + 20, y + 2.5 * 19);
  assert.equal(await text("detail"), "web server: 40 samples, 32.00%");
  assert.deepEqual(await rows("symbols"), ["40 100.00% 100.00% app leaf", "0 0.00% 100.00% app main"]);

  await page.press("Escape", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowDown");
  assert.equal(await text("detail"), "</script><b> in libodd.so: 25 samples, 20.00%");
  await page.press("Enter");
  assert.equal((await rows("symbols")).length, 1);

  const picture = () => page.value("document.getElementById('flame').toDataURL()");
  await page.press("Escape", "/");
  const plain = await picture();
  await page.press(..."MIX");
  assert.equal(await text("matches"), "25 samples match (20.00%)");
  assert.deepEqual(await rows("symbols"), ["25 20.00% 20.00% libmix.so mix"]);
  assert.notEqual(await picture(), plain);

  const paper = () => page.value("getComputedStyle(document.body).backgroundColor");
  await page.setScheme("light");
  const light = await paper();
  await page.setScheme("dark");
  assert.notEqual(await paper(), light);

  assert.equal(page.seen("Network.requestWillBeSent").length, 1);
  assert.deepEqual(page.seen("Runtime.exceptionThrown"), []);
});
