-- Drops the follow-ups numbered up to `call.delivered`. Returns a page of the rest, each led by its number.

if call.delivered > 0 then
  -- By bisection, since each look reads a whole follow-up. No more than a page has been delivered.
  local delivered, most = 0, min(command('LLEN', FOLLOW_UPS), BATCH_JOBS)
  while delivered < most do
    local middle = math.floor((delivered + most) / 2)
    if read('>I8', command('LINDEX', FOLLOW_UPS, middle)) <= call.delivered then
      delivered = middle + 1
    else
      most = middle
    end
  end
  command('LTRIM', FOLLOW_UPS, delivered, -1)
end

-- A few at a time, since their sizes are not known until they are read.
local STEP = 20
local page, bytes = {}, 0
repeat
  local step = command('LRANGE', FOLLOW_UPS, #page, #page + STEP - 1)
  for _, follow_up in ipairs(step) do
    if bytes < BATCH_BYTES then
      page[#page + 1], bytes = follow_up, bytes + #follow_up
    end
  end
until #step < STEP or #page >= BATCH_JOBS or bytes >= BATCH_BYTES
return page
