-- Adds the name ARGV[1] to the set KEYS[1], unless that already has ARGV[2] others. Returns whether it is there.

if redis.call('SCARD', KEYS[1]) < tonumber(ARGV[2]) then
  redis.call('SADD', KEYS[1], ARGV[1])
end
return redis.call('SISMEMBER', KEYS[1], ARGV[1])
