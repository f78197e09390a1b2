// Preloaded into a node, this stands for another release of the time zone rules, in which Tokyo keeps UTC.
const { tz } = require('moment-timezone');

tz.add('Asia/Tokyo|JST|0|0|');
tz.dataVersion = '1999z';
