-- Drops the batch that has been handed over, and moves the next from an application's key to its holding list.
--
-- A batch that is already held comes back instead: whole to its reader, and as a bare token to anybody else.
-- Returns nil if there is nothing to take, or { token, the key's id, queue, entries }.
--
-- There are no script flags. Instead each path's first write is a DEL, after which a full server lets a script go on.

local KEY, HELD, STATE = KEYS[1], KEYS[2], KEYS[3]
local side, reader, new_token, queue, finished, abandoned = unpack(ARGV)
local most_entries, most_bytes = tonumber(ARGV[7]), tonumber(ARGV[8])

-- Sizes are known only once entries have been read, so they are read a few at a time.
local STEP = 25

local token, holder, id, held_queue = unpack(redis.call('HMGET', STATE, 'token', 'reader', 'id', 'queue'))
if token == finished then
  redis.call('DEL', HELD)
  redis.call('HDEL', STATE, 'token')
elseif token and (holder == reader or token == abandoned) then
  -- A full server refuses this, which costs only another wait should this reader fail too.
  redis.pcall('HSET', STATE, 'reader', reader)
  return { token, id, held_queue, redis.call('LRANGE', HELD, 0, -1) }
elseif token then
  return { token, id, held_queue, false }
end

local kind, wanted = redis.call('TYPE', KEY).ok, side == 'scored' and 'zset' or 'list'
if kind == 'none' or most_entries == 0 then
  return false
elseif kind ~= wanted then
  return redis.error_reply('WRONGTYPE ' .. KEY .. ' is a ' .. kind .. ', not a ' .. wanted .. '; check `list`')
end

-- Returns the items and the order to go through them in, oldest first. A member is followed by its score.
local function read(from, count)
  if side == 'right' then
    local items = redis.call('LRANGE', KEY, -from - count, -from - 1)
    return items, #items, 1, -1
  end
  local last = from + count - 1
  local items = side == 'left' and redis.call('LRANGE', KEY, from, last) or redis.call('ZRANGE', KEY, from, last, 'WITHSCORES')
  return items, 1, #items, 1
end

local width = side == 'scored' and 2 or 1
local limit = math.min(most_entries, redis.call(side == 'scored' and 'ZCARD' or 'LLEN', KEY)) * width
local batch, length, bytes = {}, 0, 0
while length < limit and bytes < most_bytes do
  local items, first, last, step = read(length / width, math.min(STEP, (limit - length) / width))
  for index = first, last, step do
    length, bytes = length + 1, bytes + #items[index]
    batch[length] = items[index]
    if bytes >= most_bytes and length % width == 0 then
      break
    end
  end
end

-- An error keeps the writes before it, so the entries leave the key only when they are safe elsewhere.
id = id or new_token
redis.call('DEL', HELD)
redis.call('HSET', STATE, 'id', id, 'reader', reader, 'queue', queue)
redis.call('RPUSH', HELD, unpack(batch))
if side == 'scored' then
  redis.call('ZREMRANGEBYRANK', KEY, 0, length / width - 1)
elseif side == 'left' then
  redis.call('LTRIM', KEY, length, -1)
else
  redis.call('LTRIM', KEY, 0, -length - 1)
end
redis.call('HSET', STATE, 'token', new_token)
return { new_token, id, queue, batch }
