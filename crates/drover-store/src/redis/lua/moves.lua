-- Applying versioned moves. ARGV[3] holds them as `wire.rs` wrote them, and ARGV[4] on are the jobs' ids.

local STAY, CANCELLING, BACK, LATER, ENDED, REMOVED, ADMITTED = 0, 1, 2, 3, 4, 5, 6
local STALE, MISSING, CANCEL_ASKED, KEY_HELD = 1, 2, 3, 4
local DEFAULT_PRECEDENCE = 20002

local claim_removals, job_removals, slot_removals = gather('HDEL', CLAIMS), gather('HDEL', JOBS), gather('HDEL', SLOTS)
local cancel_writes, cancel_removals = gather('SADD', CANCELS), gather('SREM', CANCELS)

local function suits(to, state)
  if to == ENDED then
    return state <= RUNNING
  elseif to == REMOVED then
    return state ~= RUNNING
  elseif to == ADMITTED then
    return state > RUNNING
  end
  return state == RUNNING
end

local function slot_of(id)
  return command('HGET', SLOTS, id) or command('HGET', JOBS, id)
end

-- A running job's slot still has the place that it was claimed from, unless it is damaged.
local function claimed_place(id)
  local state, _, place = read_slot(slot_of(id) or '')
  return state == READY and place or ready_place(DEFAULT_PRECEDENCE, now, 0)
end

-- Returns nothing if the move was applied, and otherwise the reason. `move` is reused from job to job.
local function apply_one(id, move, claim, unique, lane, heir, cancel_asked)
  local to, state, version, old_place = move.to, RUNNING, nil, nil
  if claim then
    version = sub(claim, 1, 8)
  else
    local slot = slot_of(id)
    if not slot then
      return MISSING
    end
    state, version, old_place = read_slot(slot)
  end
  if version ~= move.expect or not suits(to, state) then
    return STALE
  end

  local new_state, place, size = move.state, nil, move.size
  if to == STAY then
    if move.story ~= '' then
      place = claimed_place(id)
      put_pair(slot_writes, id, slot_prefix(READY, place) .. place .. move.story)
    end
    return cancel_asked and CANCEL_ASKED or nil
  elseif to == CANCELLING then
    put(cancel_writes, id)
    wakes.cancel = true
    return
  elseif cancel_asked and not (to == ENDED and new_state == CANCELLED) then
    return CANCEL_ASKED
  elseif to == ENDED then
    place = timed_place(now, 0, size)
  elseif to == BACK then
    new_state, place = READY, claimed_place(id)
  elseif to == LATER then
    new_state, place = line_up(new_state, move.due, move.precedence, size)
  elseif to == ADMITTED then
    new_state, place = admit(id, size, move.precedence, move.due, move.unique, move.lane)
    if not new_state then
      return KEY_HELD, place
    end
  end

  if claim then put(claim_removals, id) else leave(state, entry_of(old_place, id)) end
  if cancel_asked then
    put(cancel_removals, id)
  end
  if unique and (to == ENDED or to == REMOVED) then
    release(id, state, unique, lane, heir)
  end
  if place then
    set_slot(id, new_state, place, size, move.story)
  else
    put(job_removals, id)
    put(slot_removals, id)
  end
  if move.failed == 1 then
    meta.failed, meta.failures_in_a_row, meta.failed_at = meta.failed + 1, meta.failures_in_a_row + 1, now
  elseif to == ENDED and new_state == DONE then
    meta.done, meta.failures_in_a_row = meta.done + 1, 0
  end
end

-- Returns the moves that were not simply applied, each as { index, reason, id }, and whether any job stopped running.
local function apply()
  local exceptions, bytes, at, move = {}, ARGV[3], 1, {}
  if #ARGV < 4 then
    return exceptions, false
  end
  local ids = { unpack(ARGV, 4) }
  local claims, holds, all_are_running = command('HMGET', CLAIMS, unpack(ids)), fetch(HOLDS, ids), true
  for index = 1, #holds do
    all_are_running = all_are_running and claims[index]
  end
  local held_keys, held_lanes, lane_heirs = read_holds(holds, all_are_running)
  local cancels = command('EXISTS', CANCELS) == 1 and command('SMISMEMBER', CANCELS, unpack(ids)) or {}

  for index = 1, #ids do
    local follow_ups
    move.to, move.state, move.failed, move.expect, move.size, follow_ups, move.story, at = read('>BBBc8I4HI4c0', bytes, at)
    if move.to == LATER or move.to == ADMITTED then
      move.precedence, move.due, move.unique, move.lane, at = read_admission(bytes, at)
    end
    local reason, holder = apply_one(ids[index], move, claims[index], held_keys[index], held_lanes[index], lane_heirs[index],
      cancels[index] == 1)
    if reason then
      exceptions[#exceptions + 1] = { index - 1, reason, holder or '' }
    end
    if follow_ups > 0 then
      at = read_follow_ups(bytes, at, follow_ups, not reason and move.to > CANCELLING)
    end
  end

  local freed = claim_removals.count > 0
  for _, list in ipairs({ claim_removals, job_removals, slot_removals, cancel_writes, cancel_removals, new_follow_ups }) do
    send(list)
  end
  flush_admissions()
  return exceptions, freed
end
