#!/usr/bin/env bash
# Starts the example service on loopback, and sends it valid and invalid requests. With SECONDS,
# also runs a wrk load test of that duration, and checks for errors and memory growth.
#
# usage: service.sh build/tools/service/weft-service [SECONDS]     from the repository root
set -euo pipefail
if ! command -v curl >/dev/null; then exit 77; fi # meson's exit code for a skipped test

scratch=$(mktemp -d)
mkfifo "$scratch/address"
"$1" graphs/digits.yaml --port 0 >"$scratch/address" &
service=$!
trap 'kill "$service" 2>/dev/null || true; rm -rf "$scratch"' EXIT
read -r url <"$scratch/address"

fail_test() {
  echo "$*" >&2
  exit 1
}

# expect_response STATUS PATTERN PATH [CURL OPTION...]
expect_response() {
  local response
  response=$(curl --silent --show-error --noproxy '*' --write-out ' %{http_code}' "${@:4}" "$url$3")
  [[ $response =~ $2.*\ $1$ ]] ||
    fail_test "${*:3}: expected status $1 and pattern $2, got $response"
}

# repeat_item COUNT ITEM: prints COUNT comma-separated copies of ITEM
repeat_item() { seq "$1" | sed "s/.*/$2/" | paste -sd,; }

one=[$(repeat_item 8 0,0,0,16,16,0,0,0)]
zero=[0,0,8,16,16,8,0,0,$(repeat_item 6 0,6,16,0,0,16,6,0),0,0,8,16,16,8,0,0]
echo "[$(repeat_item 257 "$one")]" >"$scratch/many"
head -c 5000000 /dev/zero >"$scratch/large"

[[ $url == http://127.0.0.1:* ]] || fail_test "expected a loopback URL, got $url"
expect_response 200 '"weft"' /health
expect_response 200 '^\[\{"class":1,"probabilities":\[.*\{"class":0,' /classify \
  --data "[$one,$zero]"
for body in '' '[[1,' $'\xff'; do
  expect_response 400 'not JSON' /classify --data "$body"
done
for body in 7 '[]' '{}' "$one" '[[1,2]]' "[$one,null]" "[${one/16/\"16\"}]" "[${one/16/1e39}]"; do
  expect_response 400 'list of 64 floats' /classify --data "$body"
done
expect_response 404 error /other
expect_response 405 'Allow: POST' /classify --include
expect_response 413 'too many' /classify --data-binary "@$scratch/many"
expect_response 413 'too large' /classify --data-binary "@$scratch/large"
expect_response 413 'too large' /classify --data-binary "@$scratch/large" \
  --header Transfer-Encoding:chunked
expect_response 200 '"class":1' /classify --data "[$one]"

get_resident_kib() { awk '/^VmRSS/ { print $2 }' "/proc/$service/status"; }

run_load_test() {
  wrk --threads 1 --connections 16 --timeout 60s --script "$scratch/post.lua" -d "$1" "$url"
}

if (($# > 1)); then
  # More batch sizes than the plan cache holds, but mostly single samples.
  cat >"$scratch/post.lua" <<END
request = function()
  local extra_count = math.random(50) == 1 and math.random(20) or 0
  return wrk.format("POST", "/classify", nil, "[$one" .. string.rep(",$zero", extra_count) .. "]")
end
END
  run_load_test 10 >/dev/null
  before=$(get_resident_kib)
  run_load_test "$2" | tee "$scratch/report"
  after=$(get_resident_kib)
  echo "Resident memory: $before KiB before, $after KiB after"
  if grep -q 'Socket errors\|Non-2xx' "$scratch/report"; then fail_test "wrk reported errors"; fi
  ((after < before + before / 10)) || fail_test "resident memory grew by 10% or more"
fi

kill "$service"
wait "$service"
