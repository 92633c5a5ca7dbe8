// Keeps one function hot for about a second.
function hotLoop(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0; /* HOT */
  return sum;
}
let total = 0;
while (process.cpuUsage().user < 1.2e6) total ^= hotLoop(200000);
process.exitCode = Number.isInteger(total) ? 0 : 1;
