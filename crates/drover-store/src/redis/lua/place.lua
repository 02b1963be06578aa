-- Places, as `place.rs` describes them, and moving jobs between them.

local MIDDLE_ORDER = 2 ^ 47
-- A slot header is the state, the version, the place's length and the place.
local SLOT_PREFIX_BYTES = 11

local entering, leaving = {}, {}
local slot_writes = gather('HSET', SLOTS)
local slot_prefixes = {}
local sequence, history_size = meta.sequence, meta.history_size

local function next_sequence()
  sequence = sequence + 1
  return sequence
end

local function ready_place(precedence, since, size)
  local front = precedence % 2
  return pack('>HI6I6I4', (precedence - front) / 2, MIDDLE_ORDER + (1 - 2 * front) * next_sequence(), since, size)
end

local function timed_place(at, precedence, size)
  return pack('>I6I6HI4', at, next_sequence(), precedence, size)
end

-- A state and a place: among the ready jobs if the job is due, and among those `waiting` if not.
local function line_up(waiting, due, precedence, size)
  if due <= now then
    return READY, ready_place(precedence, now, size)
  end
  return waiting, timed_place(due, precedence, size)
end

local function slot_prefix(state, place)
  if state == BLOCKED then
    return pack('>Bc8H', state, stamp, #place)
  end
  local prefix = slot_prefixes[state]
  if not prefix then
    prefix = pack('>Bc8H', state, stamp, PLACE_BYTES)
    slot_prefixes[state] = prefix
  end
  return prefix
end

-- A slot's state, version and place, and the position of what follows them. Nothing if it is damaged.
local function read_slot(slot)
  if #slot >= SLOT_PREFIX_BYTES then
    local state, version, length, at = read('>Bc8H', slot)
    local has_its_length = length == PLACE_BYTES or (state == BLOCKED and length > PLACE_BYTES)
    if state <= CANCELLED and state ~= RUNNING and has_its_length and #slot >= SLOT_PREFIX_BYTES + length then
      return state, version, sub(slot, at, at + length - 1), at + length
    end
  end
end

local function enter(id, state, place, size)
  entering[state] = entering[state] or new_runs(state)
  put_entry(entering[state], place, id)
  if state == DONE or state == CANCELLED then
    history_size = history_size + size
  end
end

local function entry_of(place, id)
  return place .. char(#id) .. id
end

local function leave(state, entry)
  leaving[state] = leaving[state] or gather('ZREM', KEYS[state + 1])
  put(leaving[state], entry)
  if state == DONE or state == CANCELLED then
    history_size = history_size - read('>I4', entry, SIZE_AT)
  end
end

-- Moves a job to a place, with this story.
local function set_slot(id, state, place, size, story)
  put_pair(slot_writes, id, slot_prefix(state, place) .. place .. story)
  enter(id, state, place, size)
end

-- Moves jobs to places that are not in history, with the stories that they have.
local function relocate(ids, states, places)
  for first = 1, #ids, BATCH_JOBS do
    for offset, slot in ipairs(command('HMGET', SLOTS, unpack(ids, first, min(first + BATCH_JOBS - 1, #ids)))) do
      local index, story = first + offset - 1, ''
      if slot then
        story = sub(slot, select(4, read_slot(slot)) or 1)
      end
      set_slot(ids[index], states[index], places[index], 0, story)
    end
  end
end

local function flush_places()
  meta.sequence, meta.history_size = sequence, history_size
  for state, entries in pairs(leaving) do
    remove_entries(state, entries)
  end
  for state, runs in pairs(entering) do
    local timed = state == SCHEDULED or state == RETRYING
    local first = (timed or state == READY) and first_run(state)
    add_runs(runs)
    if state == READY and not first then
      wakes.ready = true
    elseif timed and first ~= first_run(state) then
      wakes.due = true
    end
  end
  entering, leaving = {}, {}
  send(slot_writes)
end
