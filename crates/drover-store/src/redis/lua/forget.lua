-- Drops the heartbeat of the holder in ARGV[3], unless it has beaten since `call.turn`.

if tonumber(command('HGET', TURNS, ARGV[3])) == call.turn then
  command('HDEL', TURNS, ARGV[3])
end
