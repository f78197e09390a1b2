// Preloaded into a node under test: SIGUSR2 ends its threads as a crash would, and SIGTTOU only the newest.
const threads = [];
process.on('worker', (thread) => threads.push(thread));
process.on('SIGUSR2', () => {
  for (const thread of threads.splice(0)) thread.terminate();
});
process.on('SIGTTOU', () => threads.pop().terminate());
