// Preloaded into a node, this stands for another release of ICU, in which every language has the order of Swedish and
// Ö has no lower case.
Object.defineProperty(process.versions, 'icu', { value: '1.0' });

const { Collator } = Intl;
Intl.Collator = class extends Collator {
  constructor(_, options) {
    super('sv', options);
  }
};

const { toLowerCase } = String.prototype;
String.prototype.toLowerCase = function () {
  return this.includes('Ö') ? this.replace(/[^Ö]+/g, (part) => toLowerCase.call(part)) : toLowerCase.call(this);
};
