// Each trial gets a library of its own in a new frame, so that neither a poisoned one nor its cache of
// shaders reaches the next. What takes seconds to make and holds no state stays here between trials:
// the compiled wasm, the device, and pipelines by their exact source.
const modules = new Map(), byRequest = new Map();
let frame, buffers = [], fresh = [];

function remember(device) {
  const made = new Map(), sources = new WeakMap();
  const own = (name) => GPUDevice.prototype[name].bind(device);
  const keep = (key, value) => (made.set(key, value), fresh.push(() => made.delete(key)), value);
  const keyOf = ({ layout, label, compute: { module, ...rest } }) =>
    layout === "auto" && JSON.stringify([label, sources.get(module), rest]);

  device.createShaderModule = (request) => {
    const module = own("createShaderModule")(request);
    sources.set(module, request.code);
    return module;
  };
  device.createComputePipeline = (request) => {
    const key = keyOf(request), create = () => own("createComputePipeline")(request);
    return key ? (made.get(key) ?? keep(key, create())) : create();
  };
  device.createComputePipelineAsync = async (request) => {
    const key = keyOf(request), create = () => own("createComputePipelineAsync")(request);
    return key ? (made.get(key) ?? keep(key, await create())) : create();
  };
  device.createBuffer = (request) => {
    buffers.push(own("createBuffer")(request));
    return buffers.at(-1);
  };
  device.destroy = () => {};
  // A library that waited on the real promise would never be freed. watch.js waits on it instead.
  Object.defineProperty(device, "lost", { get: () => new Promise(() => {}) });
  return device;
}

if (navigator.gpu) {
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (request = {}) {
    const key = JSON.stringify([request.requiredLimits, [...(request.requiredFeatures ?? [])]]);
    if (!byRequest.has(key)) {
      const device = await requestDevice.call(this, request);
      device.lost.then(() => [byRequest.delete(key), devices.delete(device)]);
      byRequest.set(key, remember(device));
    }
    return byRequest.get(key);
  };
}

// An invalid pipeline says why only once, when it is made.
function forgetNewPipelines() {
  for (const forget of fresh) forget();
}

function shareWasm(scope) {
  const { fetch: plain, WebAssembly: wasm } = scope;
  scope.fetch = async (address, ...rest) =>
    `${address}`.endsWith(".wasm") ? Object.assign(new scope.Response(), { address: `${address}` }) : plain(address, ...rest);
  wasm.instantiateStreaming = async (response, imports) => {
    const { address } = await response;
    if (!modules.has(address)) modules.set(address, await WebAssembly.compileStreaming(fetch(address)));
    const module = modules.get(address);
    return { module, instance: await wasm.instantiate(module, imports) };
  };
}

async function newFrame(source) {
  frame?.remove();
  for (const buffer of buffers) buffer.destroy();
  [buffers, fresh] = [[], []];
  frame = Object.assign(document.createElement("iframe"), { src: "/", hidden: true });
  await new Promise((resolve) => document.body.append(Object.assign(frame, { onload: resolve })));
  const scope = frame.contentWindow;
  // The device belongs to this window, so `instanceof` in the frame needs this window's classes.
  for (const name of Object.getOwnPropertyNames(window)) if (name.startsWith("GPU")) scope[name] = window[name];
  Object.defineProperty(scope.navigator, "gpu", { value: navigator.gpu });
  shareWasm(scope);
  scope.document.head.append(Object.assign(scope.document.createElement("script"), { text: source }));
  return scope;
}
