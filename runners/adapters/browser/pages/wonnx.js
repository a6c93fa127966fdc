async function start(address) {
  globalThis.wonnx = await import(address);
  await wonnx.default();
}
async function load(model) { return wonnx.Session.fromBytes(model); }
async function run(session, feeds) {
  const input = new wonnx.Input();
  for (const { name, data } of feeds) input.insert(name, data);
  const outputs = await session.run(input);
  input.free();
  return Object.fromEntries([...outputs].map(([name, data]) => [name, { data }]));
}
