// The file that Node starts. It runs one of the two bundles beside it, with V8's code cache if that fits this Node.
const { existsSync, readFileSync } = require('node:fs');
const { Script } = require('node:vm');

// Each flag before the command has a value, either in the same word or in the next.
const words = process.argv.slice(2);
while (words[0]?.startsWith('-')) words.splice(0, /=|^-v./.test(words[0]) ? 1 : 2);

const filename = `${__dirname}/${words[0] === 'run' ? 'daemon' : 'commands'}.js`;
const cache = `${filename}.${process.version}-${process.arch}.cache`;
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
new Script(readFileSync(filename, 'utf8'), { filename, cachedData }).runInThisContext()(require, filename, __dirname);
