// Loaded into every thread of every process. What it prints goes to the journal, and shows which thread has a leak.
const { threadId } = require('node:worker_threads');

setInterval(() => {
  // Buffers are freed in the background, and the second collection waits for that.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  console.error(`thread ${threadId} keeps ${heapUsed >> 10} KB of heap and ${external >> 10} KB of buffers`);
}, 15_000).unref();
