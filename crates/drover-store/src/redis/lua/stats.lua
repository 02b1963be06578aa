-- Returns { counts by state, done, failed, failures in a row, the oldest ready time or nil, the hold or nil }.

local counts = {}
for state = READY, CANCELLED do
  counts[state + 1] = state == RUNNING and command('HLEN', CLAIMS) or meta[state]
end

local oldest, from = false, '-'
for _ = 1, call.priorities do
  local first = command('ZRANGEBYLEX', KEYS[READY + 1], from, '+', 'LIMIT', 0, 1)[1]
  if not first then
    break
  end
  local priority, _, since = read('>HI6I6', first)
  oldest, from = min(oldest or since, since), '[' .. pack('>H', priority + 1)
end

local allowed, hold = allowance(1)
return { counts, meta.done, meta.failed, meta.failures_in_a_row, oldest, allowed == 0 and hold }
