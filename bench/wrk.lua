-- The script's arguments are the pipelining depth and, optionally, the body that
-- every reply must have. wrk calls into Lua for each write or reply only if
-- request or response is defined, so they are defined only when needed.
function init(args)
  local depth = tonumber(args[1])
  if depth > 1 then
    local batch = string.rep(wrk.format(), depth)
    request = function() return batch end
  end
  if args[2] then
    response = function(status, _, body)
      if body ~= args[2] then
        io.stderr:write(string.format("wrong reply: %d %q\n", status, body))
        os.exit(1)
      end
    end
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
