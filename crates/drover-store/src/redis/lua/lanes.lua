-- Lane turns. A lane's blocked jobs are next to each other in the set of blocked ones.
--
-- Looking one up is dear, so in a strict lane each job's hold also names its heir: the blocked entry of the job that
-- was pushed next. A job that ends hands its turn straight to its heir, and the lane's record stays as it is.

-- The lanes that this call has read or changed.
local lanes = {}
-- Those that may have a turn to give, in the order of their release, and the heir of each that has one.
local released_lanes, heirs = {}, {}

-- Turns given out, whether any job may be blocked, and the id and the unique key of the last job, if it is still there.
local LANE = '>I4BHc0Bc0'

local function read_lane(saved)
  local turns, waits, last, last_unique = 0, 0, '', ''
  if saved then
    turns, waits, last, last_unique = read(LANE, saved)
  end
  return { turns = turns, saved_turns = turns, waits = waits == 1, newly_blocked = 0, last = last, last_unique = last_unique }
end

local function lane_of(name)
  lanes[name] = lanes[name] or read_lane(command('HGET', LANES, name))
  return lanes[name]
end

-- For moves in these lanes. Drops the `successors` that are no heirs, and reads the other lanes with one command.
local function prepare_lanes(count, names, successors, all_are_running)
  local entries, wanted = {}, {}
  if all_are_running and call.lane_concurrency == 1 and meta.lanes_with_many_turns == 0 then
    for index = 1, count do
      entries[#entries + 1] = successors[index]
    end
  end
  -- A successor may have been cancelled, or given a turn under another `lane_concurrency`.
  local is_blocked, checked = #entries > 0 and command('ZMSCORE', KEYS[BLOCKED + 1], unpack(entries)) or {}, 0
  for index = 1, count do
    if successors[index] then
      checked = checked + 1
      successors[index] = is_blocked[checked] and successors[index]
    end
    if names[index] and not successors[index] then
      wanted[#wanted + 1] = names[index]
    end
  end
  for index, saved in ipairs(fetch(LANES, wanted)) do
    lanes[wanted[index]] = read_lane(saved)
  end
end

-- The bounds of a lane's blocked entries, or of those after one of them.
local function bounds(name, after)
  return '(' .. (after or name .. '\0'), '(' .. name .. '\1'
end

local function has_blocked(name, lane)
  return lane.waits and command('ZLEXCOUNT', KEYS[BLOCKED + 1], bounds(name)) + lane.newly_blocked > 0
end

-- Says whether the job has its turn at once. Also returns the id and the unique key of the job before it.
local function join_lane(name, id, unique)
  local lane = lane_of(name)
  local before, before_unique = lane.last, lane.last_unique
  lane.waits = lane.turns >= call.lane_concurrency or has_blocked(name, lane)
  lane.last, lane.last_unique = id, unique
  if lane.waits then
    lane.newly_blocked = lane.newly_blocked + 1
  else
    lane.turns = lane.turns + 1
  end
  return not lane.waits, before, before_unique
end

local function leave_lane(name, id, state, heir)
  if not heir then
    local lane = lane_of(name)
    if state == BLOCKED then
      lane.newly_blocked = lane.newly_blocked - 1
    else
      lane.turns = lane.turns - 1
    end
    if lane.last == id then
      lane.last, lane.last_unique, lane.waits = '', '', lane.waits and state == BLOCKED
    end
    if not lane.waits then
      return
    end
  end
  local count = #released_lanes + 1
  released_lanes[count], heirs[count] = name, heir or false
end

-- The entries of the jobs that have waited longest, as many as the lane has free turns for, which they take.
local function take_free_turns(name, lane)
  local free = min(call.lane_concurrency - lane.turns, BATCH_JOBS)
  if free <= 0 or not lane.waits then
    return {}
  end
  local from, to = bounds(name, lane.taken)
  local entries = command('ZRANGEBYLEX', KEYS[BLOCKED + 1], from, to, 'LIMIT', '0', free)
  lane.turns, lane.waits, lane.taken = lane.turns + #entries, #entries == free, entries[#entries]
  return entries
end

-- Moves the jobs that get the released turns. The places that this call has changed must have been flushed.
local function fill_lanes()
  local ids, states, places, count = {}, {}, {}, 0
  local function unblock(name, entry)
    local due, precedence, size, id = read('>I6HI4Bc0', entry, #name + 8)
    count = count + 1
    ids[count] = id
    leave(BLOCKED, entry)
    states[count], places[count] = line_up(SCHEDULED, due, precedence, size)
  end
  for index = 1, #released_lanes do
    local name = released_lanes[index]
    if heirs[index] then
      unblock(name, heirs[index])
    else
      for _, entry in ipairs(take_free_turns(name, lanes[name])) do
        unblock(name, entry)
      end
    end
  end
  relocate(ids, states, places)
end

local function flush_lanes()
  if #released_lanes > 0 then
    fill_lanes()
    flush_places()
  end
  local writes, removals = gather('HSET', LANES), gather('HDEL', LANES)
  for name, lane in pairs(lanes) do
    if lane.turns > 0 then
      local last, unique = lane.last, lane.last_unique
      put_pair(writes, name, pack(LANE, lane.turns, lane.waits and 1 or 0, #last, last, #unique, unique))
    else
      put(removals, name)
    end
    if (lane.turns > 1) ~= (lane.saved_turns > 1) then
      meta.lanes_with_many_turns = meta.lanes_with_many_turns + (lane.turns > 1 and 1 or -1)
    end
  end
  send(writes)
  send(removals)
end
