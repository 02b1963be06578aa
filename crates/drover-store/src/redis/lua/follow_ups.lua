-- Drops the follow-ups numbered up to `call.delivered`. Returns { the number of the next one, a page of them }.

local dropping = min(call.delivered - meta.follow_ups_dropped, command('LLEN', FOLLOW_UPS))
if dropping > 0 then
  command('LTRIM', FOLLOW_UPS, dropping, -1)
  meta.follow_ups_dropped = meta.follow_ups_dropped + dropping
end

-- A few at a time, since their sizes are not known until they are read.
local STEP = 20
local page, bytes = {}, 0
repeat
  local step = command('LRANGE', FOLLOW_UPS, #page, #page + STEP - 1)
  for _, content in ipairs(step) do
    if bytes < BATCH_BYTES then
      page[#page + 1], bytes = content, bytes + #content
    end
  end
until #step < STEP or #page >= BATCH_JOBS or bytes >= BATCH_BYTES
return finish({ meta.follow_ups_dropped + 1, page })
