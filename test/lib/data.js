import { existsSync } from 'node:fs';
import path from 'node:path';

export const ROOT = path.resolve(import.meta.dirname, '../..');

/** Public data sets, which are not part of the project. */
export const DATA_DIR = path.resolve(ROOT, process.env.DATA_DIR ?? '../shared/data');

export const dataPath = (...parts) => path.join(DATA_DIR, ...parts);

/** Options for test() or describe() that skip it when the data set is absent. */
export const needsData = (name) => ({
  skip: !existsSync(dataPath(name)) && `DATA_DIR has no ${name}`,
});
