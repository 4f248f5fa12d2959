-- Arguments: a file of requests, which are sent round-robin, and a file with the expected response body.
local threads, requests, expected, index = {}, {}, nil, 0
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
  expected = read(args[2])
end

function request()
  index = index % #requests + 1
  return requests[index]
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
