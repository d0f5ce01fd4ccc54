import { KEYS } from '../api/keys.js';
import { LIMITS } from '../api/limits.js';
import { Refusal } from '../api/refusal.js';
import { listOf, plural } from '../api/text.js';
import type { Claim, Pod, StatefulSet } from '../objects/objects.js';

/** By pod name: claim name to UID. */
export type ClaimsByPod = Record<string, Record<string, string>>;

/** The claims that the StatefulSet's templates give a pod. Any other is not the pod's own. */
export function ownClaims({ spec }: StatefulSet, pod: string, claims: Map<string, Claim>): Claim[] {
  return (spec.volumeClaimTemplates ?? []).flatMap(
    ({ metadata }) => claims.get(`${metadata?.name}-${pod}`) ?? [],
  );
}

/** Which object has the label that protects a pod's claims, in words for a message. */
export function protectorOf(
  workload: StatefulSet,
  pod: Pod | undefined,
  claims: Claim[],
): string | undefined {
  const keeps = (object?: { metadata?: { labels?: Record<string, string> } }): boolean =>
    object?.metadata?.labels?.[KEYS.keepVolumes] === 'true';
  if (keeps(workload.spec.template)) return 'the template';
  if (keeps(pod)) return 'the pod';
  const claim = claims.find(keeps);
  return claim && `claim ${claim.metadata.name}`;
}

export function uidsOf(claims: Claim[]): Record<string, string> {
  return Object.fromEntries(claims.map(({ metadata }) => [metadata.name, metadata.uid]));
}

/** The claims that the user agreed to lose. */
export interface Consent {
  names: string[];
  /** The consent to a name that is listed here covers only the claim with that UID. */
  uids?: Record<string, string>;
}

/** Consent to exactly these claims. */
export function consentTo(claims: ClaimsByPod): Consent {
  const uids = Object.fromEntries(Object.values(claims).flatMap((own) => Object.entries(own)));
  return { names: Object.keys(uids), uids };
}

/** The clocks of Temporal and of the API server are expected to agree this well. */
const CLOCK_SKEW_MS = 5000;

/**
 * A request may wait a long time for a worker, so a name with no UID does not cover a claim created
 * meanwhile.
 */
export function consentOf(
  request: { deleteClaims: string[]; claimUids?: Record<string, string> },
  claims: Map<string, Claim>,
  startedAt: string | undefined,
): Consent {
  const { deleteClaims, claimUids: uids = {} } = request;
  const latest = startedAt ? Date.parse(startedAt) + CLOCK_SKEW_MS : Infinity;
  const isLater = (name: string): boolean =>
    Date.parse(claims.get(name)?.metadata.creationTimestamp ?? '') > latest;
  return {
    names: deleteClaims.filter((name) => Object.hasOwn(uids, name) || !isLater(name)),
    uids,
  };
}

export function requireConfirmed(toDelete: ClaimsByPod, { names, uids = {} }: Consent): void {
  const agreed = new Set(names);
  const all = Object.values(toDelete).flatMap((claims) => Object.entries(claims));
  const withoutConsent = all.filter(
    ([name, uid]) => !agreed.has(name) || (Object.hasOwn(uids, name) && uids[name] !== uid),
  );
  if (withoutConsent.length === 0) return;
  const unconfirmed = withoutConsent.map(([name]) => name);
  const loss = `This deletes ${plural(withoutConsent.length, 'claim')}, with all data: ${listOf(unconfirmed, 20)}`;
  const fits = (answer: unknown): boolean => JSON.stringify(answer).length < LIMITS.specBytes;
  if (!fits(unconfirmed)) {
    throw new Refusal(`${loss}. One request cannot confirm so many, so go in smaller steps.`);
  }
  const claimUids = Object.fromEntries(withoutConsent);
  throw new Refusal(
    `${loss}. To go ahead, list them in deleteClaims.`,
    unconfirmed,
    // The confirming request names every claim twice and each pod once. If that would be too large,
    // the UIDs are left out.
    fits([all, all]) ? claimUids : undefined,
  );
}
