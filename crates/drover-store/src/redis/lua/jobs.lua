-- Reads the jobs whose ids are ARGV[3] on. Returns { jobs, slots, claims, whether each is to be cancelled }.

return {
  command('HMGET', JOBS, unpack(ARGV, 3)),
  command('HMGET', SLOTS, unpack(ARGV, 3)),
  command('HMGET', CLAIMS, unpack(ARGV, 3)),
  command('SMISMEMBER', CANCELS, unpack(ARGV, 3)),
}
