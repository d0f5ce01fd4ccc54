#!/usr/bin/env bash
# Installs Stayput outside the checkout in each way that a user would, and runs what was installed.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
work=$(mktemp -d)
export npm_config_prefer_offline=true npm_config_audit=false npm_config_fund=false
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT

helm_folder=$(cd "$checkout" && node --input-type module -e "
  const { findPrograms } = await import('./dist/sandbox/index.js');
  console.log(path.dirname((await findPrograms(['helm'])).helm));")

say() { echo "[${SECONDS}s] $*"; }

# Starts a command in the background, and returns once it has printed the text.
start() {
  local log=$1 text=$2
  "${@:3}" >"$log" 2>&1 &
  until grep -q "$text" "$log"; do
    kill -0 $! 2>/dev/null || { cat "$log" && return 1; }
    sleep 0.2
  done
}

# Fails unless the process ends in good order.
stop() { kill -"$1" "$2" && wait "$2"; }

prints() {
  local output
  output=$("${@:2}" 2>&1) && grep "$1" <<<"$output" || { echo "$output" && return 1; }
}

pinned() { node -p "const p = require('$checkout/package.json'); '$1@' + { ...p.dependencies, ...p.devDependencies }['$1']"; }

# A user's project, with the examples as its source.
install() {
  mkdir "$work/$1" && cd "$work/$1"
  echo '{ "type": "module", "private": true }' >package.json
  npm install --loglevel error "$2" "$(pinned typescript)" "$(pinned @types/node)" \
    "$(pinned @temporalio/client)" "$(pinned @temporalio/worker)" "$(pinned @temporalio/workflow)"
  cp -r "$checkout/examples/library.ts" "$checkout/examples/child-workflow" .
  cat >wrong.ts <<'TS'
import type { SpecInput } from 'stayput';
// @ts-expect-error This compiles only if the types have arrived.
export const spec: SpecInput = { target: 7 };
TS
  node_modules/.bin/tsc --strict --skipLibCheck --module nodenext --target es2023 --types node \
    --outDir out library.ts wrong.ts child-workflow/run.ts
  node -e "assert(require('stayput/spec.schema.json').properties.steps)" --input-type commonjs
  test -f node_modules/stayput/chart/Chart.yaml
}

use() {
  cd "$work/$1"
  local PATH=$PWD/node_modules/.bin:$helm_folder:$PATH demo worker
  start demo.log 'Ctrl-C stops the sandbox' stayput demo --keep
  demo=$!
  grep 'kept their UID' demo.log
  # shellcheck source=/dev/null
  . "$(sed -n 's/^Logs: //p' demo.log)/env.sh"
  prints 'Succeeded: 3 of 3 updated: 3 in place' node out/child-workflow/run.js child-workflow/chart shop:1 shop:2
  helm uninstall shop
  export STAYPUT_TASK_QUEUE=installed
  start worker.log 'worker ready' stayput worker
  worker=$!
  prints Succeeded node out/library.js cache:3
  prints Succeeded kubectl stayput status sts/cache
  stop TERM $worker
  "${@:2}"
  stop TERM $demo || true
  unset STAYPUT_TASK_QUEUE
}

use_image() {
  start "$work/image.log" 'worker ready' sh "$work/image/entrypoint.sh" worker
  local worker=$!
  prints Succeeded stayput rollout sts/cache --image app=cache:5
  stop TERM $worker
  test -z "$(find "$work/image" -newer "$work/image/entrypoint.sh" -type f)"
}

say 'Committing the working tree to a new repository'
mkdir "$work/source"
(cd "$checkout" && git ls-files -z --cached --others --exclude-standard |
  tar -c --null --ignore-failed-read -T -) | tar -x -C "$work/source"
cd "$work/source"
git init -q && git add . && git -c user.name=check -c user.email=check@localhost commit -qm check

say "Running the Dockerfile's steps, and installing from a git URL"
"$checkout/node_modules/.bin/tsx" "$checkout/test/heavy/chart/build-image.ts" "$work/source" "$work/image" &
image=$!
install from-git "git+file://$work/source"
wait $image

say 'Installing from npm pack'
ln -s "$checkout/node_modules" "$work/source/node_modules"
(cd "$work/source" && npm pack --silent --pack-destination "$work")
install from-pack "$work"/stayput-*.tgz

say 'Using the package from git'
use from-git true
say 'Using the package from npm pack, and the image'
use from-pack use_image
say 'The package works'
