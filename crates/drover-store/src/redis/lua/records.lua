-- Reads up to `call.limit` records whose keys come after ARGV[3]. Returns { keys, values }.

local keys = command('ZRANGEBYLEX', RECORD_KEYS, '(' .. ARGV[3], '+', 'LIMIT', 0, min(call.limit, BATCH_JOBS))
return { keys, fetch(RECORDS, keys) }
