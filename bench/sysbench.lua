-- One of sysbench's own scripts, with its threads dealt out to the databases given.

require("oltp_common")
sysbench.cmdline.options.script = { "The script to run", "oltp_read_write" }
sysbench.cmdline.options.databases = { "Their names, with commas between", "" }

ffi.cdef [[
  int fileno(void *file);
  int flock(int descriptor, int operation);
  int setenv(const char *name, const char *value, int overwrite);
]]
local LOCK_EX = 2
local connect = thread_init

function thread_init(thread)
  require(sysbench.opt.script)
  local names = {}
  for name in sysbench.opt.databases:gmatch("[^,]+") do table.insert(names, name) end
  -- A connection takes its database from the environment, which the threads share, so they take turns.
  local turn = assert(io.open(sysbench.cmdline.script_path))
  assert(ffi.C.flock(ffi.C.fileno(turn), LOCK_EX) == 0)
  ffi.C.setenv("PGDATABASE", names[thread % #names + 1], 1)
  connect()
  turn:close()
end

-- sysbench wants to see one before any thread has started. The script replaces it.
function event() end

-- Counts, not rates: on a busy machine sysbench divides one interval's events by another's length.
function sysbench.hooks.report_intermediate(stat)
  print(string.format("at %.1f s: %d transactions, %d conflicts", stat.time_total, stat.events, stat.errors))
  io.stdout:flush()
end
