-- A wrk script. Its arguments are one of:
--   visit FILE       GET the codes in FILE, one a line; 80% of visits go to the first 20% of them
--   miss             GET codes that do not exist
--   create KEY URL   POST a link
-- It prints one line of JSON at the end.
local browser = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"

function init(args)
  local rest = " HTTP/1.1\r\nHost: " .. wrk.headers.Host .. "\r\nUser-Agent: " .. browser .. "\r\n\r\n"
  local next
  if args[1] == "visit" then
    -- Codes have one length, so ten million of them stay one string, and cost the collector nothing.
    local codes = io.open(args[2]):read("*a")
    local width = codes:find("\n")
    local count = #codes / width
    local hot = math.floor(count / 5)
    next = function()
      local i = math.random() < 0.8 and math.random(hot) or hot + math.random(count - hot)
      return "GET /" .. codes:sub((i - 1) * width + 1, i * width - 1) .. rest
    end
  elseif args[1] == "miss" then
    next = function() return "GET /miss" .. math.random(1e9) .. rest end
  else
    local headers = { ["X-Api-Key"] = args[2], ["Content-Type"] = "application/json" }
    local create = wrk.format("POST", "/api/v1/links", headers, '{"long_url":"' .. args[3] .. '"}')
    next = function() return create end
  end
  nextRequest = next
end

function request() return nextRequest() end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('{"rate":%f,"median_ms":%f,"errors":%d}\n',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000, e.connect + e.read + e.write + e.status + e.timeout))
end
