-- Pause, the breaker, concurrency and rate.

local function breaker_is_open()
  return call.breaker_failures and meta.failures_in_a_row >= call.breaker_failures
end

-- A start may follow the one `rate_starts` before it once that has left the window.
local function rate_allowance(want)
  want = min(want, call.rate_starts)
  -- The starts that the next `want` would push out of the list, newest first.
  local displaced = command('LRANGE', STARTS, call.rate_starts - want, call.rate_starts - 1)
  for index = #displaced, 1, -1 do
    local leaves_at = displaced[index] + call.rate_per + 1
    if leaves_at > now then
      return want - index, 'rate', leaves_at
    end
  end
  return want
end

-- How many of `want` jobs, at least one, may start now. If none: why, and when that will pass by itself, if it will.
local function allowance(want)
  if meta.paused == 1 then
    return 0, 'paused'
  end
  if breaker_is_open() then
    if meta.trial ~= 0 and command('HEXISTS', CLAIMS, meta.trial) == 1 then
      return 0, 'breaker'
    elseif now < meta.failed_at + call.breaker_cooldown then
      return 0, 'breaker', meta.failed_at + call.breaker_cooldown
    end
    want = 1
  end
  if call.concurrency then
    want = min(want, call.concurrency - command('HLEN', CLAIMS))
    if want <= 0 then
      return 0, 'concurrency'
    end
  end
  if call.rate_starts then
    return rate_allowance(want)
  end
  return want
end

local function count_starts(count)
  local starts, time = gather('LPUSH', STARTS), string.format('%d', now)
  for _ = 1, count do
    put(starts, time)
  end
  send(starts)
  command('LTRIM', STARTS, 0, call.rate_starts - 1)
end
