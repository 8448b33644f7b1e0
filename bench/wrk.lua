-- The script's one argument is the pipelining depth. wrk calls into Lua for
-- each write only if request is defined, so it is defined only when needed.
function init(args)
  local depth = tonumber(args[1])
  if depth > 1 then
    local batch = string.rep(wrk.format(), depth)
    request = function() return batch end
  end
end

-- wrk's own report rounds to three digits and leaves out counts of zero.
function done(summary, latency)
  local e = summary.errors
  io.write(string.format(
    "result: requests=%d us=%d p50=%d p99=%d connect=%d read=%d write=%d timeout=%d status=%d\n",
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    e.connect, e.read, e.write, e.timeout, e.status))
end
