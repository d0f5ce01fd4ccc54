/** The API server's version and features. A field is absent if it could not be read. */
export interface ServerInfo {
  /** The 33 of 1.33. */
  minor?: number;
  /** Whether discovery lists `pods/resize`. */
  resize?: boolean;
}

/** The versions that one pod depends on. What is unknown is taken to be recent. */
export interface Versions {
  server?: ServerInfo;
  /** The minor version of its node's kubelet. */
  kubelet?: number;
}

/** The first minor version of Kubernetes with each behaviour. */
export const SINCE = {
  supported: 29,
  /** The kubelet restarts a native sidecar whose image has changed. */
  sidecarRestart: 32,
  resize: 33,
  /** The API server lets a memory limit be added or lowered with no restart. */
  lowerMemoryLimit: 34,
  /** A new container is shown as started until its startup probe first runs. */
  inheritedStart: 35,
  /** Until then, the API server by default resizes no pod that has pod-level resources. */
  podLevelResize: 36,
};

export function minorOf(version: string | undefined): number | undefined {
  const [, minor] = /^v?1\.(\d+)/.exec(version ?? '') ?? [];
  return minor === undefined ? undefined : Number(minor);
}

export function lacks(minor: number | undefined, feature: keyof typeof SINCE): boolean {
  return minor !== undefined && minor < SINCE[feature];
}
