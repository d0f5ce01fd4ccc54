# Options for an OpenSearch StatefulSet whose node names are its pod names.
rollback: Never
noDowngradeBelow: { opensearch: ['2', '3'] }
shell:
  setup: |
    api() {
      path=$1; shift
      curl -fsSk -u "admin:$OPENSEARCH_INITIAL_ADMIN_PASSWORD" -H 'Content-Type: application/json' \
        "${OPENSEARCH_SCHEME:-https}://$STAYPUT_LOCAL_IP:9200/$path" "$@"
    }
    allocate() { api _cluster/settings -X PUT -d "{\"persistent\": {\"cluster.routing.allocation.enable\": $1}}"; }
leader:
  probe:
    exec:
      script: |
        manager=$(api '_cat/cluster_manager?h=node') || exit 2
        [ "$manager" = "$STAYPUT_POD" ]
  handOver: []
hooks:
  precondition:
    - name: every shard has another copy
      exec:
        script: |
          shards=$(api '_cat/shards?h=index,shard,state,node') || exit 2
          echo "$shards" | awk -v pod="$STAYPUT_POD" '
            { shard = $1 "/" $2; copies[shard]++ }
            $4 == pod { here[shard] }
            $4 != pod && $3 == "STARTED" { elsewhere[shard] }
            END { for (shard in here) if (copies[shard] > 1 && !(shard in elsewhere)) { print "only here: " shard; exit 1 } }'
  beforeUpdate:
    - name: allocate only primaries
      exec:
        script: allocate '"primaries"' && api _flush -X POST
  afterReady:
    # Green may never come, since a newer node's shard gets no replica on an older node.
    - name: no shard is recovering
      timeout: 1h
      exec:
        script: |
          allocate null &&
            api '_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&wait_for_events=languid'
  afterRollout:
    - name: allocate everything
      exec: { script: allocate null }
