-- Returns the runs that have the first `limit` jobs of a state past a bound, in the direction of the scan.
--
-- ARGV[3]: the bound, as `ZRANGEBYLEX` takes it. The caller drops the entries that are not past it: Lua would compare
-- them by the server's locale.

local name, from, to = 'ZREVRANGEBYLEX', ARGV[3], '-'
if not call.backwards then
  name, from, to = 'ZRANGEBYLEX', '[' .. (run_below(call.state, from) or ''), '+'
end

-- The first two runs may have nothing past the bound.
local runs, wanted = {}, call.limit + 2 * RUN_JOBS
repeat
  local more = command(name, KEYS[call.state + 1], from, to, 'LIMIT', 0, RUNS_PER_READ)
  for _, run in ipairs(more) do
    local at = 1
    while at <= #run do
      at, wanted = entry_end(call.state, run, at), wanted - 1
    end
    runs[#runs + 1] = run
  end
  from = #more == RUNS_PER_READ and '(' .. runs[#runs]
until wanted <= 0 or not from
return runs
