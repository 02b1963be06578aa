-- Applies moves on behalf of anyone but a holder. Returns the exceptions.

local exceptions, freed = apply()
if freed then
  wakes.ready = true
end
return finish(exceptions)
