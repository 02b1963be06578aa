-- Pauses or resumes. Resuming also closes the breaker.

meta.paused = call.paused and 1 or 0
if not call.paused then
  meta.failures_in_a_row = 0
  wakes.ready = true
end
return finish(false)
