// The steps of a trial, which Python calls one at a time. Bytes cross through the loopback server.
let library, session, lines = [];

const download = async (address) => new library.Uint8Array(await (await library.fetch(address)).arrayBuffer());

function limitsOf({ limits }) {
  const numbers = {};
  for (const name in limits) numbers[name] = limits[name];
  return numbers;
}

// Only what `work` does can be the library's failure. Anything else that throws is a fault of ours.
async function attempt(work) {
  let value, thrown;
  try {
    value = await watched(work);
  } catch (error) {
    thrown = withText(named(error));
  }
  const uncaptured = errors.splice(0).map(named);
  if ([thrown, ...uncaptured].some((error) => /pipeline|shader ?module|wgsl/i.test(error?.message))) forgetNewPipelines();
  const device = [...devices].at(-1);
  const log = lines.splice(0).join("\n");
  // These outlive a frame, so they take a new tab.
  const spent = [thrown, ...uncaptured].some((error) => /DeviceLost|OutOfMemory|RangeError/.test(error?.type));
  return [value, { thrown, uncaptured: uncaptured[0], log, spent, limits: device ? limitsOf(device) : {} }];
}

async function send(name, { type, dims, data }, address) {
  if (type === "string") return { name, type, dims, strings: data };
  // wonnx gives plain lists, of numbers that all fit a double.
  const body = Array.isArray(data) ? Float64Array.from(data, Number) : data;
  await fetch(address, { method: "POST", body: new Blob([body]) });
  return { name, type, dims, address };
}

globalThis.steps = {
  async adapter(patience) {
    const adapter = await Promise.race([navigator.gpu?.requestAdapter(), new Promise((end) => setTimeout(end, patience))]);
    if (!adapter) return null;
    const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
    return {
      name: description || `${vendor} ${architecture}`,
      software: Boolean(isFallbackAdapter ?? adapter.isFallbackAdapter),
      features: [...adapter.features],
      limits: limitsOf(adapter),
    };
  },

  async start({ source, address }) {
    library = await newFrame(source);
    listen(library);
    findMemory(library);
    errors.length = lines.length = 0; // what came late belongs to the last trial
    // Kept here, because a verbose log of thousands of lines is slow to send one message at a time.
    for (const level of ["debug", "log", "info", "warn", "error"]) {
      library.console[level] = (...words) => lines.push(words.join(" "));
    }
    await library.start(address);
  },

  async load({ address, options }) {
    const model = await download(address);
    let report;
    [session, report] = await attempt(() => library.load(model, options));
    return report;
  },

  async run(described) {
    const feeds = await Promise.all(described.map(async (feed) => ({
      ...feed,
      dims: library.Array.from(feed.dims),
      data: feed.strings ?? new library[`${ARRAYS[feed.type]}Array`]((await download(feed.address)).buffer),
    })));
    const [outputs, report] = await attempt(() => library.run(session, feeds));
    const sent = Object.entries(outputs ?? {}).map(([name, value], index) => send(name, value, `/blob/output-${index}`));
    return { ...report, outputs: await Promise.all(sent) };
  },
};
