export { readListFile as readPeersFile } from './site-files.ts';
