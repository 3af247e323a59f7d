// Everything a test needs, in one import.
export * from './cluster.js';
export * from './data.js';
export * from './http.js';
export * from './mcp.js';
export * from './process.js';
export * from './random.js';
export * from './wait.js';
