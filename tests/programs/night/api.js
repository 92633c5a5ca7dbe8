// A service on the port $PORT. Each path runs one function; all but the first are its faults.
'use strict';
const zlib = require('zlib');

const sessions = [];

function rankOffers() {
  const offers = Array.from({length: 3000}, (_, n) => n * 7919 % 1000);
  let best = 0;
  for (let round = 0; round < 100; round++) {
    for (const offer of offers) {
      best = (best * 31 + offer) % 1000003;
    }
  }
  return best;
}

function parseCatalog() {
  const text = `[${'{"name":"item","price":1.5},'.repeat(20000)}1]`;
  return JSON.parse(text).length;
}

function packReport() {
  return zlib.deflateSync(require('crypto').randomBytes(300000).toString('hex'), {level: 9}).length;
}

function keepSession() {
  return sessions.push(Buffer.alloc(1000000, 1));
}

const paths = {rankOffers, parseCatalog, packReport, keepSession};
require('http').createServer((request, response) => {
  response.end(String(paths[request.url.slice(1)]()));
}).listen(Number(process.env.PORT), '127.0.0.1');
