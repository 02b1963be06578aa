-- Sets KEYS[1] to ARGV[1] unless it has a value, even in a full Redis. Returns the value that it had, or nil.

return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET')
