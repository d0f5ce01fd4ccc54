import { once } from 'node:events';
import { type RequestOptions, request } from 'node:https';
import { json } from 'node:stream/consumers';

/** Sends a webhook an AdmissionReview, without the API server. */
export async function sendReview(url: string, tls: RequestOptions, review: object) {
  const call = request(url, { method: 'POST', ...tls });
  call.end(JSON.stringify({ request: { uid: '1', ...review } }));
  const [answer] = await once(call, 'response');
  return (await json(answer)).response;
}
