-- The sorted set of each state. Every score is zero, so the bytes alone give the order.
--
-- An entry is a job's place, the length of its id, and its id. A member is a run of entries that nothing can ever come
-- between, since they have one priority or time and consecutive numbers. That spares most jobs a member of their own,
-- which costs more time and memory the larger the set is. Blocked jobs always have one: lanes look them up.

local PLACE_BYTES, SIZE_AT = 18, 15
local RUN_JOBS = 32
local RUNS_PER_READ = 16

local byte, char, concat = string.byte, string.char, table.concat

-- `meta` has the count of each state's jobs under the state's number.
local function add_to_count(state, jobs)
  meta[state] = math.max(meta[state] + jobs, 0)
end

local function first_run(state)
  return command('ZRANGE', KEYS[state + 1], 0, 0)[1]
end

-- The last run that lies below a bound of `ZRANGEBYLEX`.
local function run_below(state, bound)
  return command('ZREVRANGEBYLEX', KEYS[state + 1], bound, '-', 'LIMIT', 0, 1)[1]
end

-- Where the entry after this one starts.
local function entry_end(state, run, at)
  return state == BLOCKED and #run + 1 or at + PLACE_BYTES + 1 + byte(run, at + PLACE_BYTES)
end

-- Gathers entries into runs, for `add_runs`.
local function new_runs(state)
  local runs = gather('ZADD', KEYS[state + 1])
  runs.state, runs.order, runs.jobs, runs.pieces, runs.filled = state, state == READY and '>HI6' or '>I6I6', 0, {}, 0
  return runs
end

local function end_run(runs)
  if runs.filled > 0 then
    put_pair(runs, '0', concat(runs.pieces, '', 1, runs.filled))
    runs.jobs, runs.filled = runs.jobs + runs.filled / 3, 0
  end
end

local function put_entry(runs, place, id)
  local group, number = read(runs.order, place)
  if group ~= runs.group or number ~= runs.next or runs.filled == 3 * RUN_JOBS or runs.state == BLOCKED then
    end_run(runs)
  end
  local pieces, filled = runs.pieces, runs.filled + 3
  pieces[filled - 2], pieces[filled - 1], pieces[filled] = place, char(#id), id
  runs.filled, runs.group, runs.next = filled, group, number + 1
end

local function add_runs(runs)
  end_run(runs)
  send(runs)
  add_to_count(runs.state, runs.jobs)
end

-- Takes gathered entries out of their runs, wherever they are.
local function remove_entries(state, entries)
  local count, key, unwanted = entries.count, KEYS[state + 1], {}
  add_to_count(state, -count)
  if send(entries) == count then
    return
  end
  for index = 1, count do
    unwanted[entries[index]] = true
  end
  for index = 1, count do
    -- No place starts with this byte.
    local run = unwanted[entries[index]] and run_below(state, '(' .. entries[index] .. '\255') or ''
    local kept, at, changed = {}, 1, false
    while at <= #run do
      local after = entry_end(state, run, at)
      local entry = sub(run, at, after - 1)
      if unwanted[entry] then unwanted[entry], changed = nil, true else kept[#kept + 1] = entry end
      at = after
    end
    if changed then
      command('ZREM', key, run)
      if #kept > 0 then
        command('ZADD', key, '0', concat(kept))
      end
    end
  end
end

-- For taking up to `want` of the first jobs of a state other than blocked. The next one starts `at` a byte of `run`,
-- which is nil when there are no more.
local function head_of(state, want)
  local runs = command('ZRANGE', KEYS[state + 1], 0, min(want, RUNS_PER_READ) - 1)
  return { state = state, want = want, runs = runs, rank = 0, run = runs[1], at = 1, taken = 0 }
end

-- Returns the next job's size and id.
local function take(head)
  local size, id, at = read('>I4Bc0', head.run, head.at + SIZE_AT - 1)
  head.at, head.taken = at, head.taken + 1
  if at > #head.run then
    local runs, rank = head.runs, head.rank + 1
    if rank == #runs and head.taken < head.want then
      for index, run in ipairs(command('ZRANGE', KEYS[head.state + 1], rank, rank + RUNS_PER_READ - 1)) do
        runs[rank + index] = run
      end
    end
    head.rank, head.run, head.at = rank, runs[rank + 1], 1
  end
  return size, id
end

-- Removes the jobs that were taken, and returns their runs.
local function remove_taken(head)
  local key, taken = KEYS[head.state + 1], { unpack(head.runs, 1, head.rank) }
  if head.at > 1 then
    taken[#taken + 1] = sub(head.run, 1, head.at - 1)
    command('ZADD', key, '0', sub(head.run, head.at))
  end
  if #taken > 0 then
    command('ZREMRANGEBYRANK', key, 0, #taken - 1)
    add_to_count(head.state, -head.taken)
  end
  return taken
end
