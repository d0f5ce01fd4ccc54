#!/usr/bin/env bash
# A canary as a CI job would run it, then a bad image that rolls itself back.
# Usage, with a sandbox's variables set: examples/canary.sh [NAMESPACE]
set -euo pipefail
here=$(dirname "$0")
namespace=${1:-default}

kubectl -n "$namespace" apply -f "$here/cache.yaml"
kubectl -n "$namespace" rollout status sts/cache

stayput -n "$namespace" plan --spec "$here/canary.yaml"
stayput -n "$namespace" rollout --spec "$here/canary.yaml" --until waiting
# Test the canary here. --step makes the signal safe to repeat.
stayput -n "$namespace" advance sts/cache --step 2
stayput -n "$namespace" wait sts/cache

# In the sandbox, an image crashes if its tag ends in -crash.
if stayput -n "$namespace" rollout --spec "$here/canary.yaml" --image app=cache:3-crash; then
  echo 'The bad image should have been rolled back.' >&2
  exit 1
fi
stayput -n "$namespace" history sts/cache
