// Only pushes: plainjob is the peer for bulk pushes to SQLite.
import Database from 'better-sqlite3';
import { better, defineQueue } from 'plainjob';
import { produce } from './driver.mjs';

const logger = { debug() {}, info() {}, warn() {}, error() {} };
const queue = defineQueue({ connection: better(new Database('q.db')), logger });
await produce((data) => queue.add('count', data), (all) => queue.addMany('count', all));
queue.close();
