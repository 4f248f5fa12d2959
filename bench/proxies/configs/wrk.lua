-- Arguments: a file of requests, which are sent round-robin, a file with the expected response body, and
-- optionally the start of a header line, to which each request adds its number.
local threads, requests, expected, numbered, sent = {}, {}, nil, nil, 0
wrong = 0

local function read(path)
  return assert(io.open(path, "rb")):read("*a")
end

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for text in read(args[1]):gmatch(".-\r\n\r\n") do
    table.insert(requests, text)
  end
  expected, numbered = read(args[2]), args[3]
end

function request()
  sent = sent + 1
  local text = requests[sent % #requests + 1]
  return numbered and text:sub(1, -3) .. numbered .. sent .. "\r\n\r\n" or text
end

function response(status, _, body)
  if status ~= 200 or body ~= expected then
    wrong = wrong + 1
  end
end

function done(summary)
  local errors = summary.errors
  print(summary.requests, threads[1]:get("wrong") + errors.connect + errors.read + errors.write)
end
