const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const decoded = (t) => ({ ...t, data: t.strings ?? new window[`${ARRAYS[t.type]}Array`](bytes(t.base64).buffer) });
const values = (type, data) => (type === "float16" ? new Float16Array(data.buffer, data.byteOffset, data.length) : data);
function difference({ name, type, dims, data, atol, rtol }, output) {
  if (!output) return `${name} is missing`;
  if (output.dims && `${output.dims}` !== `${dims}`) return `${name} has shape [${output.dims}], not [${dims}]`;
  const got = values(type, output.data), wanted = values(type, data);
  const close = (a, b) => a == b || (a !== a && b !== b) || (rtol && isFinite(b) && Math.abs(a - b) <= atol + rtol * Math.abs(b));
  const at = wanted.findIndex((value, index) => !close(got[index], value));
  if (at >= 0) return `${name}[${at}] is ${got[at]}, not ${wanted[at]}`;
}
async function main() {
  listen(window);
  if (WEBGPU && !(await navigator.gpu?.requestAdapter())) throw new Error("this browser offers no WebGPU adapter");
  await start(LIBRARY);
  let thrown, wrong;
  try {
    const outputs = await watched(async () => run(await load(bytes(MODEL), OPTIONS), INPUTS.map(decoded)));
    wrong = EXPECTED.map(decoded).map((wanted) => difference(wanted, outputs[wanted.name])).find(Boolean);
  } catch (error) { thrown = named(error); }
  const uncaptured = errors.map(named)[0], why = (uncaptured ?? thrown)?.message ?? wrong;
  result.textContent = why === undefined ? "PASSES" : `FAILS: ${why}`;
  return { thrown, uncaptured, wrong };
}
window.finished = main();
finished.catch((error) => (result.textContent = `NOT RUN: ${error.message ?? `could not load ${LIBRARY}`}`));
