-- Promotes jobs that have fallen due, and trims history.
--
-- Returns { milliseconds until there is more to do or -1, holders and their turns, jobs running, follow-ups waiting }.

-- Visits, in order, up to `limit` of the first jobs of two states whose places start with a time, until `visit`
-- returns false. The visited jobs leave their places. Returns their ids.
local function take_earliest(one, other, limit, visit)
  local left, right, ids, count = head_of(one, limit), head_of(other, limit), {}, 0
  while count < limit do
    local head = left.run and left or right
    if left.run and right.run then
      local left_at, left_sequence = read('>I6I6', left.run, left.at)
      local right_at, right_sequence = read('>I6I6', right.run, right.at)
      head = (left_at < right_at or (left_at == right_at and left_sequence < right_sequence)) and left or right
    end
    if not head.run or not visit(read('>I6I6HI4', head.run, head.at)) then
      break
    end
    count = count + 1
    ids[count] = select(2, take(head))
  end
  remove_taken(left)
  remove_taken(right)
  return ids
end

-- A job is due once its millisecond has passed, so that rounding never makes one early.
-- It takes half a batch, since jobs that fall due together may have been pushed far apart.
local function promote()
  local states, places, bytes = {}, {}, 0
  local ids = take_earliest(SCHEDULED, RETRYING, BATCH_JOBS / 2, function(due, _, precedence, size)
    if due >= now or bytes >= BATCH_BYTES then
      return false
    end
    bytes = bytes + size
    states[#states + 1], places[#places + 1] = READY, ready_place(precedence, due, size)
    return true
  end)
  relocate(ids, states, places)
end

-- Removes up to `limit` of the oldest jobs that are past the limits, and says whether it removed that many.
local function trim(limit)
  local count = meta[DONE] + meta[CANCELLED]
  local ids = take_earliest(DONE, CANCELLED, limit, function(ended_at, _, _, size)
    local age = now - ended_at
    local over = age >= call.keep_age or count > call.keep_count or history_size > call.keep_size
    if not (call.full or (over and age >= call.min_age)) then
      return false
    end
    count, history_size = count - 1, history_size - size
    return true
  end)
  if #ids > 0 then
    command('HDEL', JOBS, unpack(ids))
    command('HDEL', SLOTS, unpack(ids))
  end
  return #ids == limit
end

promote()
-- One job first: most calls have nothing to trim, and need not read a batch to learn that.
local wait = (trim(1) and trim(BATCH_JOBS)) and 0 or -1
flush_places()

for _, state in ipairs({ SCHEDULED, RETRYING }) do
  local first = first_run(state)
  if first then
    local until_due = math.max(read('>I6', first) + 1 - now, 0)
    wait = wait < 0 and until_due or min(wait, until_due)
  end
end
return finish({ wait, command('HGETALL', TURNS), command('HLEN', CLAIMS), command('LLEN', FOLLOW_UPS) })
