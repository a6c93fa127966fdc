// WebGPU errors and wasm panics never reach a catch block, so they are listened for.
const errors = [], devices = new Set();
let stop = () => {};
function listen(scope) {
  scope.addEventListener("error", (event) => stop(event.error ?? event.message));
  scope.addEventListener("unhandledrejection", (event) => stop(event.reason));
}
if (navigator.gpu) {
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestAdapterInfo ??= async function () { return this.info; }; // gone from Chrome
  GPUAdapter.prototype.requestDevice = async function (request) {
    const device = await requestDevice.call(this, request);
    device.addEventListener("uncapturederror", (event) => errors.push(event.error));
    device.lost.then((why) => {
      errors.push({ name: "DeviceLost", message: `the WebGPU device was lost: ${why.message}` });
      stop(errors.at(-1));
    });
    devices.add(device);
    return device;
  };
}
const watched = (work) => new Promise((resolve, reject) => {
  stop = reject;
  const idle = () => Promise.all([...devices].map((device) => device.queue.onSubmittedWorkDone()));
  work().finally(idle).then(resolve, reject);
});
const named = (error) => ({ type: error?.name ?? error?.constructor.name, message: `${error?.message ?? error}` });
const ARRAYS = {
  float32: "Float32", float64: "Float64", float16: "Uint16", bool: "Uint8", int4: "Uint8", uint4: "Uint8",
  int8: "Int8", int16: "Int16", int32: "Int32", int64: "BigInt64",
  uint8: "Uint8", uint16: "Uint16", uint32: "Uint32", uint64: "BigUint64",
};
