// Builds of onnxruntime with JSEP throw a C++ exception as a bare number: its address in wasm memory.
// All such errors would look alike, so the text is read from there.
let memory;

function findMemory({ WebAssembly: wasm }) {
  const { instantiateStreaming } = wasm;
  wasm.instantiateStreaming = async (response, imports) => {
    const made = await instantiateStreaming(response, imports);
    const parts = [made.instance.exports, ...Object.values(imports)].flatMap(Object.values);
    memory = parts.find((part) => `${part?.[Symbol.toStringTag]}` === "WebAssembly.Memory");
    return made;
  };
}

// An exception keeps `what()` behind a pointer. A standard one has it in its second word. onnxruntime's
// has its file and function first, in three-word strings, and then a text that quotes them both.
function exceptionText(address) {
  if (!memory || !(address > 0 && address + 64 < memory.buffer.byteLength)) return "";
  const [bytes, words] = [new Uint8Array(memory.buffer), new DataView(memory.buffer)];
  const texts = Array.from({ length: 14 }, (_, index) => {
    const start = words.getUint32(address + 4 * (index + 1), true);
    const piece = bytes.slice(start, start + 4096);
    const text = new TextDecoder().decode(piece.subarray(0, (piece.indexOf(0) + 1 || piece.length + 1) - 1));
    return start && !/[\0-\x08\ufffd]/.test(text) ? text : "";
  });
  const file = /\.(cc|h|cpp)$/.test(texts[0]) && texts[0].split(/[/\\]/).at(-1);
  return (file && texts.slice(1).find((text) => text.includes(`${file}:`))) || texts[0];
}

function withText(thrown) {
  return /^\d+$/.test(thrown?.message) ? { type: "Number", message: exceptionText(Number(thrown.message)) } : thrown;
}
