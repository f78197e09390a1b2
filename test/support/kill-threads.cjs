// Preloaded into a node under test: SIGUSR2 ends its threads as a crash would, SIGTTIN only the oldest, and SIGTTOU only
// the newest.
const threads = [];
process.on('worker', (thread) => threads.push(thread));
process.on('SIGUSR2', () => {
  for (const thread of threads.splice(0)) thread.terminate();
});
process.on('SIGTTIN', () => threads.shift().terminate());
process.on('SIGTTOU', () => threads.pop().terminate());
