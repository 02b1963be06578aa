export class DroverError extends Error {
  name = this.constructor.name;
  /** @type {number | null} */
  status = null;
  /** @type {string[]} */
  pushed = [];
}

export class InvalidInput extends DroverError {}
export class Unauthorized extends DroverError {}
export class NotFound extends DroverError {}
export class Conflict extends DroverError {}
export class Unavailable extends DroverError {}
export class Unsupported extends DroverError {}

/** @type {Partial<Record<number, typeof DroverError>>} */
export const BY_STATUS = {
  400: InvalidInput,
  401: Unauthorized,
  403: Unauthorized,
  404: NotFound,
  408: Unavailable,
  409: Conflict,
  413: InvalidInput,
  422: InvalidInput,
  502: Unavailable,
  503: Unavailable,
  504: Unavailable,
};
