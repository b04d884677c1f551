-- A wrk script. Its arguments are one of:
--   visit FILE       GET the codes in FILE, one a line; 80% of visits go to the first 20% of them
--   each FILE N      GET the codes in FILE in turn, after the first N
--   miss             GET codes that do not exist
--   create KEY URL   POST a link
--   once KEY URL     POST a link with a new Idempotency-Key
--   batch KEY FILE   POST the body in FILE to links:batch
-- It prints one line of JSON at the end.
local browser = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"

function init(args)
  -- Without this, every round would visit the same links, which the round before has cached.
  math.randomseed(os.time())
  local rest = " HTTP/1.1\r\nHost: " .. wrk.headers.Host .. "\r\nUser-Agent: " .. browser .. "\r\n\r\n"
  local next
  local headers = { ["X-Api-Key"] = args[2], ["Content-Type"] = "application/json" }
  if args[1] == "visit" or args[1] == "each" then
    -- Codes have one length, so ten million of them stay one string, and cost the collector nothing.
    local codes = io.open(args[2]):read("*a")
    local width = codes:find("\n")
    local count = #codes / width
    local hot = math.floor(count / 5)
    local i = tonumber(args[3])
    next = function()
      if args[1] == "each" then
        i = i % count + 1
      else
        i = math.random() < 0.8 and math.random(hot) or hot + math.random(count - hot)
      end
      return "GET /" .. codes:sub((i - 1) * width + 1, i * width - 1) .. rest
    end
  elseif args[1] == "miss" then
    next = function() return "GET /miss" .. math.random(1e9) .. rest end
  elseif args[1] == "batch" then
    local batch = wrk.format("POST", "/api/v1/links:batch", headers, io.open(args[3]):read("*a"))
    next = function() return batch end
  elseif args[1] == "once" then
    headers["Idempotency-Key"] = "@"
    local before, after = wrk.format("POST", "/api/v1/links", headers, '{"long_url":"' .. args[3] .. '"}'):match("(.-)@(.*)")
    local run, sent = io.open("/proc/sys/kernel/random/uuid"):read("*l"), 0
    next = function()
      sent = sent + 1
      return before .. run .. sent .. after
    end
  else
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
