-- How a job enters its queue, and what it releases when it ends: unique keys and lane turns.

local hold_writes, hold_removals = gather('HSET', HOLDS), gather('HDEL', HOLDS)
-- What this call has read or changed. A released key is `false`.
local uniques = {}

-- A hold is the job's unique key, then its lane and a zero byte. Those two may go on as its successor's blocked entry.
local HOLD = '>Bc0s'

-- Returns the unique keys, the lanes and the heirs of these holds, for moves of their jobs.
local function read_holds(holds, all_are_running)
  local keys, names, successors = {}, {}, {}
  for index = 1, #holds do
    local hold = holds[index]
    if hold then
      local unique, name, after = read(HOLD, hold)
      keys[index] = unique
      if name ~= '' then
        names[index], successors[index] = name, after <= #hold and sub(hold, #unique + 2) or nil
      end
    end
  end
  prepare_lanes(#holds, names, successors, all_are_running)
  return keys, names, successors
end

-- Reads an admission that `wire.rs` wrote: precedence, due time, unique key, lane, and the position after it.
local function read_admission(bytes, at)
  local precedence, relative, due, unique, lane, after = read('>HBI6Bc0Bc0', bytes, at)
  return precedence, due + relative * now, unique, lane, after
end

-- Takes the job's key and its place in its lane. Returns its state and place, or nil and the id that has the key.
local function admit(id, size, precedence, due, unique, name)
  if unique ~= '' then
    local holder = uniques[unique]
    if holder == nil then
      holder = command('HGET', UNIQUES, unique)
    end
    if holder then
      return nil, holder
    end
    uniques[unique] = id
  end
  if unique ~= '' or name ~= '' then
    put_pair(hold_writes, id, pack(HOLD, #unique, unique, name))
  end
  if name ~= '' then
    local has_turn, before, before_unique = join_lane(name, id, unique)
    if not has_turn then
      local place = pack('>sI6I6HI4', name, next_sequence(), due, precedence, size)
      if before ~= '' and call.lane_concurrency == 1 then
        put_pair(hold_writes, before, pack('>Bc0c0Bc0', #before_unique, before_unique, place, #id, id))
      end
      return BLOCKED, place
    end
  end
  return line_up(SCHEDULED, due, precedence, size)
end

-- Gives back what an unfinished job in `state` holds.
local function release(id, state, unique, name, heir)
  put(hold_removals, id)
  if unique ~= '' then
    uniques[unique] = false
  end
  if name then
    leave_lane(name, id, state, heir)
  end
end

local function flush_admissions()
  flush_places()
  flush_lanes()
  -- In this order, since a job may have been given a successor and then ended.
  send(hold_writes)
  send(hold_removals)

  local writes, removals = gather('HSET', UNIQUES), gather('HDEL', UNIQUES)
  for unique, id in pairs(uniques) do
    if id then put_pair(writes, unique, id) else put(removals, unique) end
  end
  send(writes)
  send(removals)
end

local new_follow_ups = gather('RPUSH', FOLLOW_UPS)

-- Reads `count` follow-ups that `wire.rs` wrote, and keeps them if `wanted`. Returns the position after them.
local function read_follow_ups(bytes, at, count, wanted)
  for _ = 1, count do
    local content
    content, at = read('>I4c0', bytes, at)
    if wanted then
      -- By the clock, so that a shard which has lost its latest writes gives out no number that a receiver has passed.
      meta.follow_up = math.max(meta.follow_up + 1, now * 1024)
      put(new_follow_ups, pack('>I8', meta.follow_up) .. content)
      wakes.follow_ups = true
    end
  end
  return at
end
