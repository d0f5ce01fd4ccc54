/** The first pod whose update a ResourceQuota would refuse. */
export interface QuotaShortfall {
  quota: string;
  resource: string;
  limit: string;
  pod: string;
  /** What the namespace would use after that update. */
  needed: number;
}

export function describeQuotaShortfall(shortfall: QuotaShortfall): string {
  const { quota, resource, limit, pod, needed } = shortfall;
  const amount = /memory|storage|hugepages/.test(resource)
    ? `${Math.ceil(needed / 2 ** 20)}Mi`
    : String(Number(needed.toFixed(3)));
  return `ResourceQuota ${quota} limits ${resource} to ${limit}, and updating ${pod} would need ${amount}`;
}
