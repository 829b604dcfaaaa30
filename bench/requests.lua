-- Has wrk post each line of a file in turn, and end with a line of JSON: wrk -s requests.lua URL -- FILE CONNECTIONS

-- uvloop accepts one connection in each turn of its loop. Under load, the last one's wait would set the 99th percentile.
local SECONDS_TO_CONNECT = 0.2

local requests, last, unconnected = {}, 0, 0

function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body))
  end
  unconnected = tonumber(arguments[2])
end

function delay()
  unconnected = unconnected - 1
  return unconnected >= 0 and 1000 * SECONDS_TO_CONNECT or 0
end

function request()
  last = last % #requests + 1
  return requests[last]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate": %f, "median": %f, "tail": %f, "failures": %d}',
    summary.requests / (summary.duration / 1e6 - SECONDS_TO_CONNECT),
    latency:percentile(50) / 1e6, latency:percentile(99) / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
