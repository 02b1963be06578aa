-- Starts every script that works on a queue.
--
-- KEYS: the queue's keys, in the order of `keys.rs`; the first eight hold the jobs of each state: see `runs.lua`.
-- ARGV[1]: the call's settings, as JSON. ARGV[2]: its stamp. The rest is each script's own.
--
-- An error keeps the writes made before it, so writes are gathered and made last, a few variadic commands at a time.

local READY, SCHEDULED, RETRYING, BLOCKED, RUNNING, DONE, DEAD, CANCELLED = 0, 1, 2, 3, 4, 5, 6, 7
local CLAIMS = KEYS[RUNNING + 1] -- hash: id -> its claim, which the jobs of one claim have in common
local JOBS = KEYS[9] -- hash: id -> its first slot header, then its body
local SLOTS = KEYS[10] -- hash: id -> slot header, then its story; only for a job that has moved
local META = KEYS[11] -- string: counters, as MessagePack
local TURNS = KEYS[12] -- hash: holder -> its beat: its latest turn, and above that how often it was repeated
local CANCELS = KEYS[13] -- set: running jobs that are to be cancelled
local HOLDS = KEYS[14] -- hash: id -> the unique key and the lane that it has to release, and its successor there
local UNIQUES = KEYS[15] -- hash: unique key -> id
local LANES = KEYS[16] -- hash: lane -> its turns and its last job
local STARTS = KEYS[17] -- list: the times of the latest starts, newest first
local FOLLOW_UPS = KEYS[18] -- list: number, then content
local RECORDS = KEYS[19] -- hash
local RECORD_KEYS = KEYS[20] -- sorted set

local BATCH_JOBS, BATCH_BYTES = 1000, 1024 * 1024

local command, pack, read, sub, min = redis.call, struct.pack, struct.unpack, string.sub, math.min
local call, stamp = cjson.decode(ARGV[1]), ARGV[2]

local now = call.now
if not now then
  local time = command('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end

local saved_meta = command('GET', META)
if not saved_meta and call.changes then
  return redis.error_reply('UNDECLARED the queue is not registered')
end
-- A counter that was never set reads as zero.
local meta = setmetatable(saved_meta and cmsgpack.unpack(saved_meta) or {}, { __index = function() return 0 end })

-- The arguments of one variadic command, gathered.
local function gather(name, key)
  return { name = name, key = key, count = 0 }
end

local function put(list, value)
  local count = list.count + 1
  list[count], list.count = value, count
end

local function put_pair(list, first, second)
  local count = list.count + 2
  list[count - 1], list[count], list.count = first, second, count
end

-- Returns the sum of the replies. `unpack` fails from 8,000 values on.
local function send(list)
  local sum = 0
  for first = 1, list.count, 4000 do
    sum = sum + command(list.name, list.key, unpack(list, first, min(first + 3999, list.count)))
  end
  list.count = 0
  return sum
end

-- The fields of a hash, with no look-ups if there is no such hash: features that a queue does not use cost it nothing.
local function fetch(key, fields)
  if #fields == 0 or command('EXISTS', key) == 0 then
    return {}
  end
  return command('HMGET', key, unpack(fields))
end

local wakes = {}

-- Saves the counters and sends the wakes. Returns the script's reply.
local function finish(reply)
  local packed = cmsgpack.pack(setmetatable(meta, nil))
  if packed ~= saved_meta then
    command('SET', META, packed)
  end
  for kind in pairs(wakes) do
    command('PUBLISH', call.channel, kind .. ' ' .. call.queue)
  end
  return reply
end
