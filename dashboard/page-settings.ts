// What the server wrote into the page.
const { nonce = '', auth } = document.documentElement.dataset;

export const styleNonce = nonce;
export const needsToken = auth !== 'none';
export const baseUrl = new URL(document.baseURI);

// The base is relative, and must not move along with the address.
document.querySelector('base')?.setAttribute('href', baseUrl.href);
// Where the dialogs' scroll lock looks for the nonce.
Object.assign(globalThis, { __webpack_nonce__: nonce });
