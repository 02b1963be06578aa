-- A holder's turn: beats, applies moves, then claims.
--
-- ARGV[2]: the turn's stamp, then the holder. The moves follow as for `apply`.
-- Returns { now; the moves' exceptions, or nil if a later turn has overtaken this one; the claimed runs; their jobs;
-- their slots; when the next job became ready, or -1; milliseconds until a limit lets go, or -1; failures in a row }.

local holder = sub(stamp, 9)
stamp = sub(stamp, 1, 8)

-- Redis keeps a small hash as a list, which every command searches, unless it has a value this long.
local TOO_LONG_FOR_A_LIST = string.rep(' ', 65)

-- Returns the ids of the jobs that it claims, and their runs.
local function claim()
  local want = min(call.want, BATCH_JOBS)
  want = want > 0 and allowance(want) or 0
  if want <= 0 then
    return {}, {}
  end
  local head, ids, bytes, largest, largest_size = head_of(READY, want), {}, 0, nil, -1
  while head.run and head.taken < want and bytes < BATCH_BYTES do
    local run, at = head.run, head.at
    local size, id = take(head)
    ids[head.taken], bytes = id, bytes + size
    if size > largest_size then
      largest, largest_size = sub(run, at, at + PLACE_BYTES - 1), size
    end
  end
  if #ids == 0 then
    return {}, {}
  end
  -- One value for them all, since each new string costs Lua a hash and a collection. The largest job's place bounds
  -- the size of each, for scans.
  local value = pack('>c0c0I6c18c0', stamp, holder, now, largest, TOO_LONG_FOR_A_LIST)
  local writes = gather('HSET', CLAIMS)
  for index = 1, #ids do
    writes[2 * index - 1], writes[2 * index] = ids[index], value
  end
  writes.count = 2 * #ids
  send(writes)
  local runs = remove_taken(head)
  if breaker_is_open() then
    meta.trial = ids[1]
  end
  if call.rate_starts then
    count_starts(#ids)
  end
  return ids, runs
end

-- The jobs that this turn claimed when it was first sent.
local function claimed_by()
  local ids, runs, all = {}, {}, command('HGETALL', CLAIMS)
  for index = 2, #all, 2 do
    if sub(all[index], 1, 8) == stamp then
      ids[#ids + 1], runs[#runs + 1] = all[index - 1], entry_of(claimed_place(all[index - 1]), all[index - 1])
    end
  end
  return ids, runs
end

-- A repeat changes the beat too: a holder repeats its turn for as long as any of its queues' shards is away.
local REPEAT = 2 ^ 44
local beat = tonumber(command('HGET', TURNS, holder)) or 0
local latest = beat % REPEAT
local exceptions, freed, ids, runs = false, false, {}, {}
if call.turn >= latest then
  command('HSET', TURNS, holder, call.turn > latest and call.turn or (beat + REPEAT) % (256 * REPEAT))
  exceptions, freed = apply()
  ids, runs = (call.turn > latest and claim or claimed_by)()
end

local ready_since, wait, first = -1, -1, first_run(READY)
if first then
  local allowed, _, lets_go_at = allowance(1)
  if allowed > 0 then
    ready_since = read('>I6', first, 9)
  elseif lets_go_at then
    wait = lets_go_at - now
  end
  if freed and (allowed > 0 or lets_go_at) and (call.concurrency or call.breaker_failures) then
    wakes.ready = true
  end
end

local jobs, slots = {}, {}
if #ids > 0 then
  jobs, slots = command('HMGET', JOBS, unpack(ids)), command('HMGET', SLOTS, unpack(ids))
end
return finish({ now, exceptions, runs, jobs, slots, ready_since, wait, meta.failures_in_a_row })
