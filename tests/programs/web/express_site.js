// Serves an invoice on a free port of the loopback address, and prints that port.
'use strict';
const app = require('express')();

function renderInvoice(request, response) {
  const items = Array.from({length: 30}, (_, n) => ({name: `item ${n}`, price: n * 1.5}));
  const rows = items.map(item => `<tr><td>${item.name}</td><td>${item.price.toFixed(2)}</td></tr>`);
  response.send(`<table>${rows.join('\n')}</table>`);
}

app.get('/', renderInvoice);
const server = app.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));
process.on('SIGTERM', () => process.exit());
