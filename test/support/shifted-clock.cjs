// Preloaded into a node: its calendar runs ahead by the milliseconds that the file SHIFTED_CLOCK holds.
const { readFileSync } = require('node:fs');

const realNow = Date.now;
Date.now = () => realNow() + Number(readFileSync(process.env.SHIFTED_CLOCK, 'latin1'));
