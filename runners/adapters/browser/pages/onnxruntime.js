async function start(address) {
  if (address.endsWith(".mjs")) globalThis.ort = await import(address);
  else await new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src: address, onload, onerror })));
  if (!address.includes(".bundle.")) ort.env.wasm.wasmPaths = new URL(".", address).href;
}
async function load(model, options) { return ort.InferenceSession.create(model, options); }
function tensor({ type, data, dims }) {
  try { return new ort.Tensor(type, data, dims); } catch (error) {
    if (type !== "float16") throw error; // some releases insist on a Float16Array
    return new ort.Tensor(type, new Float16Array(data.buffer), dims);
  }
}
async function run(session, feeds) {
  return session.run(Object.fromEntries(feeds.map((feed) => [feed.name, tensor(feed)])));
}
