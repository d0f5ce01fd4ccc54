/* Releases 0.1 and 0.2 stored holds in format 1. It is converted when read, and never written. */

type Json = Record<string, unknown>;

function isObject(value: unknown): value is Json {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Anything but a hold of format 1 is returned as it is. The caller validates the result. */
export function upgradeHold(json: unknown): unknown {
  if (!isObject(json) || json.format !== 1) return json;
  const { lineage, guarded, podsOnly, replicaSets, ...rest } = json;
  return {
    ...rest,
    format: 2,
    holder: guarded
      ? { kind: 'guard', writesSpec: !podsOnly }
      : { kind: podsOnly ? 'OnDelete' : 'spec' },
    start: isObject(lineage) ? upgradeLineage(lineage) : lineage,
    replicaSets: isObject(replicaSets) ? upgradeReplicaSets(replicaSets) : replicaSets,
  };
}

export function upgradeLineage({ elders, ...rest }: Json): Json {
  return { ...rest, olderPods: elders };
}

function upgradeReplicaSets(old: Json): Json {
  const { home, goodHome, shifting, keepsRollingUpdate, ...rest } = old;
  // Release 0.1 set the strategy to Recreate for a surge, and did not record that it had.
  const wroteRecreate = shifting === true && !keepsRollingUpdate;
  return {
    ...rest,
    destination: home,
    goodDestination: goodHome,
    spansSets: shifting,
    ...(wroteRecreate && { strategy: { type: 'Recreate' } }),
  };
}
