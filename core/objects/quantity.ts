const SUFFIXES: Record<string, number> = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  P: 1e15,
  E: 1e18,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
  Pi: 2 ** 50,
  Ei: 2 ** 60,
};

const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:([eE][+-]?\d+)|([KMGTPE]i|[numkMGTPE]))?$/;

/**
 * A Kubernetes quantity as a number, rounded up to thousandths as the API server stores resources.
 * Absent is 0, and malformed is NaN.
 */
export function quantity(text: string | number | undefined): number {
  const written: unknown = text ?? 0;
  if (typeof written !== 'string' && typeof written !== 'number') return NaN;
  const [, digits, exponent = '', suffix = ''] = QUANTITY.exec(String(written).trim()) ?? [];
  if (digits === undefined) return NaN;
  const value = Number(digits + exponent) * (SUFFIXES[suffix] ?? 1);
  if (!Number.isFinite(value)) return NaN;
  if (Number.isInteger(value)) return value + 0;
  // Cutting to 15 digits drops the error of binary fractions, which would otherwise be rounded up.
  const thousandths = Math.ceil(Number((Math.abs(value) * 1000).toPrecision(15)));
  return (Math.sign(value) * thousandths) / 1000;
}

/**
 * An amount as the kubelet applies and reports it: whole millicores for CPU, otherwise whole units.
 */
export function amountOf(resource: string, text: string | number | undefined): number {
  return resource === 'cpu' ? quantity(text) : Math.ceil(quantity(text));
}

/** The amount that the field at this path stands for. Undefined if it holds no quantity. */
export function amountAt(at: string[], value: unknown): number | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  const [outer, parent, field = ''] = [at.at(-3), at.at(-2), at.at(-1)];
  const isQuantity =
    (outer === 'resources' && (parent === 'requests' || parent === 'limits')) ||
    (outer === 'spec' && parent === 'overhead') ||
    (parent === 'emptyDir' && field === 'sizeLimit');
  // The server stores a divisor that was left out as 0, and the kubelet takes that for 1.
  const isDivisor = parent === 'resourceFieldRef' && field === 'divisor';
  const amount = isDivisor ? quantity(value) || 1 : isQuantity ? amountOf(field, value) : NaN;
  return Number.isNaN(amount) ? undefined : amount;
}
